#include "diagnose/incidents.hpp"

#include "analysis/symptoms.hpp"
#include "analysis/trace/rules.hpp"
#include "analysis/trace/words.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "causes/cause.hpp"
#include "nvidia/cuda_abi.hpp"

namespace cuwhy {
namespace {

namespace cu = nvidia::cu;

/// The runtime looks a kernel up in the same way to launch it and to ask about it. NCCL asks about all of its own.
bool only_asks_about_kernel(const Incident& incident) {
    const auto is_question = [](const Frame& frame) { return contains(frame.function, "cudaFuncGetAttributes"); };
    return incident.code == cu::no_code_for_gpu &&
           (incident.call.kernel.starts_with("nccl") || std::ranges::any_of(incident.used, is_question));
}

/// A question that the driver answered with no.
bool is_probe(const Incident& incident) {
    constexpr std::array answers{cu::not_found,
                                 704 /* peer access is on already */,
                                 705,
                                 712 /* registered already */,
                                 800 /* not permitted */,
                                 801 /* not supported */,
                                 217 /* no peer access */};
    const TracedCall& call = incident.call;
    if (incident.was_retried) return true;
    if (incident.object && incident.object->fault == TracedObject::Fault::ended) return false;
    if (call.kind == CallKind::launch || call.kind == CallKind::start || call.kind == CallKind::make_context)
        return false;
    return holds(answers, incident.code) || only_asks_about_kernel(incident) ||
           (incident.code == cu::invalid_value &&
            (call.name == "cuFuncSetAttribute" || call.name.starts_with("cuOccupancy"))) ||
           (incident.code == cu::invalid_context && call.name == "cuMemGetInfo") || call.name == "cuMemHostRegister" ||
           call.name == "cuMemAddressReserve" || call.name == "cuMemPoolCreate";
}

/// The file of NVIDIA's that made a call on its own account; empty if the program or the runtime made it.
std::string_view calling_library(const Stack& stack) {
    const Frame* caller = find_first(stack, [](const Frame& frame) { return frame.kind >= Frame::Kind::native; });
    if (caller == nullptr || caller->kind != Frame::Kind::native_library) return {};
    const std::string name = file_name(caller->file);
    return name.starts_with("libcu") && !name.starts_with("libcuda") ? std::string_view(caller->file) : "";
}

/// A library destroys a context of its own and then releases what was in it, as libcufile does when it is opened.
bool is_librarys_own_cleanup(const Incident& incident) {
    if (incident.call.kind != CallKind::release || !incident.object || incident.object->ended_by != "cuCtxDestroy")
        return false;
    const std::string_view library = calling_library(incident.used);
    return !library.empty() && library == calling_library(incident.object->ended);
}

/// For an error that says the same in a trace as in a log.
std::optional<Finding> known_by_code(const Case& one) {
    // PTX for a later GPU is refused as invalid, and only the driver's log tells the two apart.
    const bool lacks_code =
        one.incident.code == cu::invalid_ptx && contains(join(one.incident.driver_words, " "), "No device code");
    const Symptom* symptom = symptom_of(cuda_error(lacks_code ? cu::no_code_for_gpu : one.incident.code));
    const Id cause = symptom->suspects.front().id;
    // The trace would have shown a stale handle, and has weighed the memory.
    if (symptom->confidence == Confidence::possible || one.incident.code == cu::out_of_memory ||
        cause == Id::stale_handle || cause == Id::cuda_error_unexplained)
        return std::nullopt;
    Finding finding = finding_for(one.trace, one.process, one.incident, cause, std::string(symptom->summary));
    finding.confidence = symptom->confidence;
    if (lacks_code) finding.summary = "the program's PTX is for a later GPU than this one";
    add_call_evidence(finding, one.incident);
    if (one.incident.call.kind == CallKind::start) add_library_evidence(finding, one.process);
    return finding;
}

Finding judge(const Case& one) {
    for (const auto rule : {fork_after_init, fence_fault, kernel_fault, stale_handle, buffer_overrun, bad_launch,
                            out_of_memory, second_driver, known_by_code}) {
        if (auto finding = rule(one)) return std::move(*finding);
    }
    Finding finding =
        finding_for(one.trace, one.process, one.incident, Id::cuda_error_unexplained, describe_failure(one.incident));
    add_call_evidence(finding, one.incident);
    if (is_start_failure(one.process, one.incident)) {
        add_library_evidence(finding, one.process);
        finding.fix = {"check the machine, with the variables that the program has:", step::run("cuwhy")};
    } else if (one.incident.call.name == "cuIpcGetMemHandle" && one.trace.totals.fence.refused_exports > 0) {
        finding.summary = "the program tried to share memory with another process, which --fence does not allow";
        finding.fix = {"use guard zones instead:", step::run("cuwhy run --guard -- " + command_line(one.trace))};
    } else {
        finding.fix = {"check that call's arguments, and have the program test its result"};
    }
    if (one.incident.call.kind == CallKind::release) finding.severity = Severity::warning;
    return finding;
}

/// Failures of one process that share this come of one mistake. Empty if nothing ties it to others.
std::string fault_behind(const Finding& finding, const Incident& incident) {
    const int pid = finding.subject.process.value_or(0);
    if (incident.object && incident.object->fault == TracedObject::Fault::ended) {
        std::string fault = formatted("{} {}", pid, incident.object->ended_by);
        for (const auto& frame : incident.object->ended) fault += formatted(" {}:{}", frame.file, frame.position);
        return fault;
    }
    constexpr std::array repeating{Id::fork_after_init, Id::stream_capture_violation, Id::arch_unsupported,
                                   Id::ptx_too_new};
    return holds(repeating, finding.id.id()) ? formatted("{} {}", pid, finding.id.name()) : "";
}

/// A kernel that runs into a fence may have damaged a zone on its way there.
bool is_told_by_fault(const TracedProcess& process, const Incident& overrun) {
    return overrun.code == cu::success && overrun.suspects.size() == 1 &&
           std::ranges::any_of(process.incidents, [&](const Incident& fault) {
               return fault.dump && fault.dump->symbol == overrun.suspects.front().call.symbol;
           });
}

Candidate candidate_for(Finding finding, const Incident& incident, const std::string& result) {
    static const Symptom any_failure{{}, "", Confidence::confirmed, {{Id::cuda_error_unexplained}}, Follows::any_error};
    Candidate candidate(std::move(finding));
    candidate.fault = fault_behind(candidate.finding, incident);
    const std::string place = describe_stack(incident.used);
    candidate.as_consequence = result + (place.empty() ? "" : ", at " + place);
    if (candidate.finding.id == Id::cuda_error_unexplained) candidate.symptom = &any_failure;
    return candidate;
}

}  // namespace

bool matters(const Trace& trace, const TracedProcess& process, const Incident& incident) {
    const bool has_failed = process.exit ? process.exit->failed() : trace.exit && trace.exit->failed();
    // The runtime makes a context when a call finds none.
    if (incident.was_retried && incident.code != cu::out_of_memory && incident.call.kind != CallKind::load)
        return false;
    // A worker's destructors release what it inherited.
    if (process.forked_after_start && incident.call.kind == CallKind::release) return false;
    if (is_librarys_own_cleanup(incident)) return false;
    if (incident.call.kernel.starts_with("nccl") && only_asks_about_kernel(incident)) return false;
    // A helper from which the GPUs were hidden on purpose.
    const std::string visible = process.variables.find("CUDA_VISIBLE_DEVICES").value_or("all");
    if (incident.code == cu::no_device && (visible.empty() || visible == "-1") && trace.totals.processes > 0)
        return has_failed;
    return !is_probe(incident) ||
           (has_failed && !incident.launched_afterwards && &incident == &process.incidents.back());
}

Candidates judge_incidents(const Trace& trace, const TracedProcess& process, const Machine* machine) {
    Candidates candidates;
    for (const auto& incident : process.incidents) {
        if (!matters(trace, process, incident) || is_told_by_fault(process, incident)) continue;
        Finding finding = judge({trace, process, incident, machine});
        if (is_probe(incident)) {
            finding.severity = Severity::warning;
            finding.confidence = Confidence::possible;
            finding.evidence.push_back(
                {Source::trace, "healthy programs meet this too, but here it was the last thing that CUDA refused"});
        }
        candidates.push_back(candidate_for(std::move(finding), incident, describe_failure(incident)));
    }
    const Incident unknown;
    if (auto crash = crash_in_call(trace, process)) {
        const Incident& incident = process.stale_call ? *process.stale_call : unknown;
        const std::string outcome = formatted("the process {} inside {}, given the stale {}",
                                              process.exit ? describe_exit(*process.exit) : "died", incident.call.name,
                                              incident.object ? incident.object->kind : "");
        candidates.push_back(candidate_for(std::move(*crash), incident, outcome));
    }
    return candidates;
}

}  // namespace cuwhy

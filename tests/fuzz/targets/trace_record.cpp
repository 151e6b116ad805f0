// A record is large and mostly zero, so the input lists patches: a 32-bit offset, an 8-bit length and the bytes.
#include <csignal>
#include <cstring>
#include <memory>

#include "diagnose/run.hpp"
#include "fuzz.hpp"
#include "read/trace/record_reader.hpp"
#include "report/run.hpp"

void cuwhy::fuzz::feed(std::string_view bytes) {
    constexpr std::size_t header = 5;
    const auto record = std::make_unique<tracer::Record>();
    Trace trace;
    trace.command = {"program"};
    trace.guard = bytes.size() % 2 == 0;
    trace.exit = exit_of(bytes.size() % 3 == 0 ? 0 : SIGSEGV);
    while (bytes.size() > header) {
        std::uint32_t offset = 0;
        std::memcpy(&offset, bytes.data(), sizeof offset);
        offset %= sizeof(tracer::Record);
        const auto patch = bytes.substr(header, static_cast<unsigned char>(bytes[sizeof offset]));
        patch.copy(reinterpret_cast<char*>(record.get()) + offset, sizeof(tracer::Record) - offset);
        bytes.remove_prefix(header + patch.size());
    }
    StackReader stacks;
    add_totals(trace.totals, *record);
    trace.processes.push_back(read_record(*record, "", stacks));
    trace.processes.back().exit = trace.exit;
    std::ignore = check_wanted_for(trace);
    trace.wants_peak = true;
    const RuleSet rules;
    Log output;
    output.rules = &rules;
    const Diagnosis diagnosis = diagnose_run(trace, output, nullptr, {});
    require_inert(run_text(trace, diagnosis, {.verbose = true}));
    require_inert(run_json(trace, diagnosis));
}

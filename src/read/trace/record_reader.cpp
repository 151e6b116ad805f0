#include "read/trace/record_reader.hpp"

#include <span>

#include "base/mapped_file.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "nvidia/cuda_abi.hpp"
#include "nvidia/uuid.hpp"
#include "read/trace/core_dump_reader.hpp"
#include "tracer/fault_files.hpp"

namespace cuwhy {
namespace {

using tracer::Effect;

CallKind kind_of(const tracer::Call& call) {
    if (call.launches()) return CallKind::launch;
    if (call.allocates()) return CallKind::allocate;
    if (call.releases()) return CallKind::release;
    switch (call.effect) {
        case Effect::start:
        case Effect::version:
            return CallKind::start;
        case Effect::retain_primary:
        case Effect::make_context:
            return CallKind::make_context;
        case Effect::load:
        case Effect::load_shared:
            return CallKind::load;
        case Effect::copy:
        case Effect::copy_and_wait:
            return CallKind::copy;
        case Effect::wait:
        case Effect::poll:
            return CallKind::wait;
        case Effect::storage:
            return CallKind::storage;
        default:
            return CallKind::other;
    }
}

TracedCall call_at(tracer::CallIndex index) {
    if (index >= tracer::calls.size()) return {"an unknown call"};
    return {std::string(tracer::calls.at(index).name), kind_of(tracer::calls.at(index))};
}

TracedCall read_work(const tracer::WorkNote& note) {
    TracedCall call = call_at(note.call);
    call.symbol = note.kernel.view();
    call.kernel = demangled(call.symbol);
    call.launch = note.launch;
    call.times = note.times;
    call.grid = note.shape.grid;
    call.block = note.shape.block;
    call.shared_bytes = note.shape.shared_bytes;
    return call;
}

/// The log is the whole process's. Each failed call ends its part with a line "Returning CODE ... from CALL".
Strings driver_words(std::string_view log, const std::string& call) {
    constexpr std::size_t most_lines = 3;
    Strings words;
    Strings latest;
    for (std::string_view line : split(log, '\n')) {
        while (line.starts_with('[') && contains(line, "]")) line = trim(line.substr(line.find(']') + 1));
        if (line.empty()) continue;
        words.clear();
        if (!line.starts_with("Returning ")) {
            if (latest.size() < most_lines && !holds(latest, line)) latest.emplace_back(line);
        } else if (const Strings part = std::exchange(latest, {}); contains(line, call)) {
            words = part;
        }
    }
    return words;
}

std::optional<TracedObject> read_object(const tracer::Event& event, StackReader& stacks) {
    constexpr std::array kinds{"", "context", "module", "kernel", "stream", "event", "graph", "allocation"};
    const auto kind = static_cast<std::size_t>(event.object);
    if (kind == 0 || kind >= kinds.size()) return std::nullopt;
    TracedObject object{TracedObject::Fault::overrun,
                        kinds.at(kind),
                        event.made_by != 0 ? call_at(event.made_by).name : "",
                        stacks.read(event.made.view()),
                        call_at(event.ended_by).name,
                        stacks.read(event.ended.view()),
                        event.object_bytes,
                        event.first_byte,
                        event.last_byte,
                        event.ended_at,
                        event.was_read != 0};
    if (event.fault == tracer::ObjectFault::ended) object.fault = TracedObject::Fault::ended;
    if (event.fault == tracer::ObjectFault::of_another_context) object.fault = TracedObject::Fault::of_another_context;
    return object;
}

MemoryState read_memory(const tracer::GpuMemory& memory) {
    const bool has_gpu = memory.gpu != decltype(memory.gpu){};
    return {has_gpu ? "GPU-" + nvidia::uuid_text(memory.gpu) : "", memory.free, memory.total, memory.own};
}

std::optional<MemoryHolders> read_holders(const tracer::MemoryTable& table, StackReader& stacks) {
    if (table.time == 0) return std::nullopt;
    MemoryHolders holders{{}, table.in_tensors, table.reserved, table.from_driver};
    for (const auto& line : table.lines) {
        if (line.count == 0) continue;
        holders.lines.push_back({stacks.read(line.place.view()), line.bytes, line.count, line.rounds, line.calls,
                                 table.time - line.oldest, line.is_growing != 0, line.is_tensors != 0});
    }
    return holders;
}

/// PyTorch's own refusal takes the place of the failed calls that led to it.
void read_memory_failure(const tracer::Record& record, StackReader& stacks, std::vector<Incident>& incidents) {
    const tracer::Refusal& refusal = record.refusal;
    const auto is_out_of_memory = [](const Incident& one) { return one.code == nvidia::cu::out_of_memory; };
    if (refusal.count > 0) {
        std::erase_if(incidents, [&](const Incident& one) {
            return is_out_of_memory(one) && std::ranges::any_of(one.used, [](const Frame& frame) {
                       return contains(frame.file, "libc10_cuda");
                   });
        });
        Incident& incident = incidents.emplace_back();
        incident.time = refusal.time;
        incident.count = refusal.count;
        incident.code = nvidia::cu::out_of_memory;
        incident.call = {"PyTorch's allocator", CallKind::allocate};
        incident.bytes = refusal.bytes;
        incident.used = stacks.read(refusal.place.view());
        incident.launched_afterwards = refusal.was_followed != 0 || record.activity.launches > refusal.launches_before;
        incident.memory = read_memory(refusal.memory);
        incident.is_pytorchs = true;
    }
    std::ranges::stable_sort(incidents, {}, &Incident::time);
    const auto latest = std::find_if(incidents.rbegin(), incidents.rend(), is_out_of_memory);
    if (latest != incidents.rend()) latest->holders = read_holders(record.at_failure, stacks);
}

void read_allocations(std::string_view bytes, StackReader& stacks, Incident& incident) {
    using tracer::AllocationNote;
    const auto head = read_at<tracer::AllocationsHead>(bytes, 0).value_or(tracer::AllocationsHead{});
    std::map<std::uint32_t, Stack> places{{0, {}}};
    const auto place = [&](std::uint32_t number) {
        const auto [entry, is_new] = places.try_emplace(number);
        const std::uint64_t offset =
            sizeof head + (head.notes * sizeof(AllocationNote)) + ((number - 1) * sizeof(tracer::PlaceText));
        if (const auto text = is_new ? read_at<tracer::PlaceText>(bytes, offset) : std::nullopt)
            entry->second = stacks.read(text->view());
        return entry->second;
    };
    const auto name = [](tracer::CallIndex call) { return call != 0 ? call_at(call).name : ""; };
    for (std::uint64_t at = 0; at < head.notes; ++at) {
        const auto note = read_at<AllocationNote>(bytes, sizeof head + (at * sizeof(AllocationNote)));
        if (!note) return;
        const auto suspect = static_cast<std::size_t>(note->given_to);
        (suspect < incident.suspects.size() ? incident.suspects[suspect].given : incident.fenced)
            .push_back({{note->is_freed != 0 ? TracedObject::Fault::ended : TracedObject::Fault::overrun, "allocation",
                         name(note->made_by), place(note->made), name(note->freed_by), place(note->freed), note->bytes},
                        note->start,
                        note->reach,
                        note->is_unmapped != 0});
    }
}

void read_fault_files(const tracer::Event& event, const std::string& folder, StackReader& stacks, Incident& incident) {
    const auto open = [&](std::string_view name) {
        return MappedFile::open(join_path(folder, file_name(std::string(name))));
    };
    if (event.allocations.view().empty()) return;
    if (const auto file = open(event.allocations.view())) read_allocations(file->bytes(), stacks, incident);
    if (const auto file = open(event.core_dump.view())) incident.dump = read_core_dump(file->bytes());
    if (incident.dump && incident.dump->line) stacks.complete(*incident.dump->line);
}

Incident read_event(const tracer::Event& event, const tracer::Record& record, StackReader& stacks) {
    Incident incident;
    incident.time = event.time;
    incident.was_retried = event.count == event.retried;
    incident.count = incident.was_retried ? event.count : event.count - event.retried;
    incident.code = event.code;
    incident.call = read_work(event.work);
    if (event.work.call < tracer::calls.size() && contains(tracer::calls.at(event.work.call).roles, "i"))
        incident.device = event.device;
    incident.bytes = event.bytes;
    incident.used = stacks.read(event.used.view());
    incident.driver_words = driver_words(event.driver_log.view(), incident.call.name);
    incident.launched_afterwards = record.activity.launches > event.launches_before;
    incident.object = read_object(event, stacks);
    const auto suspects =
        std::span(record.suspects).subspan(std::min<std::size_t>(event.first_suspect, record.suspects.size()));
    for (const auto& suspect : suspects.first(std::min<std::size_t>(event.suspects_listed, suspects.size())))
        incident.suspects.push_back({read_work(suspect.work), stacks.read(suspect.place.view()),
                                     suspect.is_first_launch != 0, suspect.in_graph != 0, suspect.has_ended != 0});
    incident.suspects_unlisted = event.suspects_unlisted;
    incident.suspects_were_running = event.suspects_were_running != 0;
    incident.memory = read_memory(event.memory);
    return incident;
}

void read_threads(const tracer::Activity& activity, TracedProcess& process) {
    std::uint64_t most_progress = 0;
    for (const auto& thread : activity.threads) {
        if (thread.id != 0 && thread.inside != 0) process.inside.push_back(call_at(thread.call));
        if (thread.progress > most_progress) process.last_call = call_at(thread.call).name;
        most_progress = std::max(most_progress, thread.progress);
    }
}

}  // namespace

TracedProcess read_record(const tracer::Record& record, const std::string& folder, StackReader& stacks) {
    const tracer::Activity& activity = record.activity;
    TracedProcess process;
    process.pid = activity.pid;
    if (record.rank >= 0) process.rank = record.rank;
    process.command = record.command.view();
    for (const auto& variable : record.variables)
        process.variables.values.merge(parse_variables(variable.view()).values);
    for (const auto& library : record.libraries) {
        if (library.name.view().empty()) continue;
        process.libraries.push_back({std::string(library.name.view()), library.loaded != 0,
                                     std::string(library.through.view()), stacks.read(library.place.view())});
    }
    process.driver_version = record.driver_version;
    process.driver_started = record.driver_started != 0;
    process.made_context = record.made_context != 0;
    process.made_objects = record.made_objects != 0;
    process.has_worked = activity.launches > 0 || activity.allocations > 0;
    if (record.forked_after_start != 0) process.forked_after_start = stacks.read(record.forked.view());
    for (const auto& event : record.events) {
        if (event.count == 0) continue;
        read_fault_files(event, folder, stacks, process.incidents.emplace_back(read_event(event, record, stacks)));
    }
    read_memory_failure(record, stacks, process.incidents);
    process.peak = read_holders(record.at_peak, stacks);
    for (std::size_t at = 0; at < tracer::frameworks.size(); ++at) {
        if ((record.frameworks_loaded >> at & 1U) != 0) process.frameworks.emplace_back(tracer::frameworks.at(at).name);
    }
    if (record.stale_call.count != 0) process.stale_call = read_event(record.stale_call, record, stacks);
    read_threads(activity, process);
    process.last_kernel = demangled(activity.last_kernel.view());
    return process;
}

void add_totals(TraceTotals& totals, const tracer::Record& record) {
    constexpr std::array<const char*, tracer::unguarded_kinds> reasons{"managed", "mapped",  "in_capture",
                                                                       "shared",  "no_room", "unscanned_work"};
    totals.processes += record.driver_started != 0 ? 1 : 0;
    totals.launches += record.activity.launches;
    totals.allocations += record.activity.allocations;
    totals.guarded += record.guarded;
    totals.fence.fenced += record.fence.fenced;
    totals.fence.uncounted += record.fence.uncounted;
    totals.fence.moved_to_host += record.fence.moved_to_host;
    totals.fence.left_open += record.fence.left_open;
    totals.fence.refused_exports += record.fence.refused_exports;
    totals.pads_tensors = totals.pads_tensors || (record.guards_tensors != 0 && record.guarded != 0);
    totals.incidents_lost += record.events_lost;
    totals.padded_exports += record.padded_exports;
    totals.padded_imports += record.padded_imports;
    const auto is_driver = [](const tracer::LibraryNote& note) {
        return note.loaded != 0 && contains(note.name.view(), "/libcuda.so");
    };
    if (record.bound_deeply != 0 && record.driver_started == 0 && std::ranges::any_of(record.libraries, is_driver))
        ++totals.bypassed;
    for (std::size_t at = 0; at < reasons.size(); ++at) {
        if (record.unguarded.at(at) != 0) totals.unguarded[reasons.at(at)] += record.unguarded.at(at);
    }
    for (std::size_t at = 0; at < tracer::frameworks.size() && record.made_context != 0; ++at) {
        const auto& framework = tracer::frameworks.at(at);
        if ((record.frameworks_loaded >> at & 1U) == 0) continue;
        totals.frameworks.emplace(framework.name, framework.setting);
        const unsigned seen = record.caches_off | (record.guards_tensors != 0 ? tracer::pytorch_bit : 0U);
        if ((seen >> at & 1U) == 0 && !holds(totals.caches_on, framework.name))
            totals.caches_on.emplace_back(framework.name);
    }
}

}  // namespace cuwhy

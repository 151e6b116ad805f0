#include "tracer/memory.hpp"

#include "base/clock.hpp"
#include "tracer/fence/fences.hpp"

namespace cuwhy::tracer {
namespace {

RARELY_CALLED void write_table(Process& process, MemoryTable& destination, Word device, Word context) {
    constexpr std::size_t lines_for_the_driver = 6;
    const auto table = std::make_unique<MemoryTable>();
    const std::span lines(table->lines);
    const std::size_t for_tensors = lines.size() - lines_for_the_driver;
    const std::size_t unused =
        process.tensors.write_lines(lines.first(for_tensors), device, true, table->in_tensors).size();
    process.driver_memory.write_lines(lines.last(unused + lines_for_the_driver), context, false, table->from_driver);
    table->reserved = process.reserved_by_pytorch;
    table->time = wall_clock();
    const std::lock_guard lock(process.mutex);
    destination = *table;
}

}  // namespace

GpuMemory measure_gpu_memory(Process& process, const Driver& driver, int device_if_none) {
    GpuMemory memory{};
    const Word context = driver.current_context();
    int device = 0;
    if (driver.get_device(&device) != cu::success) device = device_if_none;
    driver.get_uuid(&memory.gpu, device);
    driver.get_memory_left(&memory.free, &memory.total);
    process.driver_memory.write_lines({}, context, false, memory.own);
    if (process.fences != nullptr) memory.own += process.fences->extra_bytes(context);
    return memory;
}

void note_holders(Process& process, Word device, Word context) {
    write_table(process, process.record->at_failure, device, context);
}

void note_peak(Process& process, Ledger& ledger, bool is_at_top) {
    const bool counts = &ledger == &process.tensors || !process.tensors.was_used();
    if (process.wants_peak && counts && ledger.claim_peak(is_at_top))
        write_table(process, process.record->at_peak, 0, 0);
}

}  // namespace cuwhy::tracer

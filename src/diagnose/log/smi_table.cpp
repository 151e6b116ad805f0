#include "diagnose/log/smi_table.hpp"

#include <algorithm>

#include "base/ranges.hpp"

namespace cuwhy {
namespace {

std::uint64_t from_mebibytes(const std::string& text) {
    return std::uint64_t{parse_number<std::uint32_t>(text).value_or(0)} * mebibyte;
}

void add_processes(const Log& log, SmiGpu& gpu) {
    const auto is_its = [&](const Mention& line) {
        return line.origin.file == gpu.row->origin.file && gpu.row->origin.before(line.origin) &&
               (line.values.empty() || parse_number(line.value(0)) == gpu.index);
    };
    gpu.processes_shown = std::ranges::any_of(log.all("smi-processes"), is_its) &&
                          std::ranges::none_of(log.all("smi-unlisted"), is_its) &&
                          log.all("smi-process").size() < Mentions::most_kept;
    for (const auto& process : log.all("smi-process")) {
        if (!is_its(process)) continue;
        gpu.processes.push_back(&process);
        gpu.listed += from_mebibytes(process.value(4));
        gpu.graphics = gpu.graphics || contains(process.value(2), "G");
        if (process.value(4).empty()) gpu.processes_shown = false;
    }
}

}  // namespace

const Mention* last_before(const std::vector<Mention>& mentions, const Mention& line) {
    const Mention* found = nullptr;
    for (const auto& mention : mentions) {
        if (mention.origin.file == line.origin.file && mention.origin.before(line.origin)) found = &mention;
    }
    return found;
}

std::vector<SmiGpu> smi_gpus(const Log& log) {
    std::vector<SmiGpu> gpus;
    for (const auto& row : log.all("smi-memory")) {
        const Mention* heading = last_before(log.all("smi-gpu"), row);
        if (heading == nullptr) continue;
        SmiGpu gpu;
        gpu.index = parse_number(heading->value(0)).value_or(0);
        gpu.row = &row;
        gpu.used = from_mebibytes(row.value(0));
        gpu.total = from_mebibytes(row.value(1));
        gpu.idle = row.value(2) == "0%";
        gpu.exclusive = row.value(3) != "Default";
        if (!gpus.empty() && gpu.index <= gpus.back().index) gpus.clear();
        gpus.push_back(gpu);
    }
    for (auto& gpu : gpus) add_processes(log, gpu);
    return gpus;
}

std::vector<const Mention*> values_under(const Log& log, std::string_view heading) {
    constexpr std::uint64_t longest_section = 16;
    std::vector<const Mention*> values;
    for (const auto& value : log.all("q-value")) {
        const Mention* section = last_before(log.all("q-section"), value);
        if (section != nullptr && section->value(0) == heading &&
            value.origin.line - section->origin.line <= longest_section)
            values.push_back(&value);
    }
    return values;
}

}  // namespace cuwhy

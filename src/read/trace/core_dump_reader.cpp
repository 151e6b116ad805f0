// The format is that of cudacoredump.h in NVIDIA's debugger. A section's link and info name the table and the row that
// it belongs to: registers to a thread, threads to a warp, warps to a block, and blocks to an SM.
#include "read/trace/core_dump_reader.hpp"

#include <map>

#include "base/mapped_file.hpp"
#include "elf/gpu_elf.hpp"
#include "nvidia/instructions.hpp"

namespace cuwhy {
namespace {

enum class DumpSection : std::uint32_t {
    registers = SHT_LOUSER + 5,
    cubin = SHT_LOUSER + 7,
    multiprocessors = SHT_LOUSER + 11,
    warps = SHT_LOUSER + 14,
    threads = SHT_LOUSER + 15,
    predicates = SHT_LOUSER + 17,
};

struct MultiprocessorRow {
    std::uint64_t number;
    std::uint32_t exception;
    std::uint32_t has_error_pc;
    std::uint64_t error_pc;
};

struct BlockRow {
    std::uint64_t grid;
    std::array<std::uint32_t, 3> index;
};

struct WarpRow {
    std::uint64_t error_pc;
    std::array<std::uint32_t, 4> lanes;
    std::uint32_t has_error_pc;
};

struct ThreadRow {
    std::uint64_t pc;
    std::uint64_t offset_in_function;
    std::uint32_t lane;
    std::array<std::uint32_t, 3> index;
    std::uint32_t exception;
};

CoreDump::Fault fault_of(std::uint32_t exception) {
    enum : std::uint8_t { lane_address = 1, device_address = 10, assertion = 12, warp_address = 14 };
    if (exception == assertion) return CoreDump::Fault::assertion;
    return exception == lane_address || exception == device_address || exception == warp_address
               ? CoreDump::Fault::address
               : CoreDump::Fault::other;
}

class DumpReader {
public:
    explicit DumpReader(std::string_view bytes) : file_(bytes) {}

    std::optional<CoreDump> read() {
        each_row<MultiprocessorRow>(DumpSection::multiprocessors, [&](const MultiprocessorRow& row) {
            if (exception_ == 0) exception_ = row.exception;
            if (pc_ == 0 && row.has_error_pc != 0) pc_ = row.error_pc;
        });
        // Drivers before 555 have these only for warps and threads.
        each_row<WarpRow>(DumpSection::warps, [&](const WarpRow& row) {
            if (pc_ == 0 && row.has_error_pc != 0) pc_ = row.error_pc;
        });
        each_row<ThreadRow>(DumpSection::threads, [&](const ThreadRow& row) {
            if (exception_ == 0) exception_ = row.exception;
            if (pc_ == 0 && row.exception != 0) pc_ = row.pc;
        });
        if (exception_ == 0) return std::nullopt;
        dump_.fault = fault_of(exception_);
        each(DumpSection::cubin, [&](std::size_t /*index*/, const Elf64_Shdr& cubin) {
            if (pc_ != 0 && dump_.symbol.empty()) read_code(elf::GpuFile(file_.contents(cubin)));
        });
        read_threads(true);
        if (dump_.threads.empty() && instruction_) read_threads(false);
        return std::move(dump_);
    }

private:
    template <typename Visit>
    void each(DumpSection type, Visit visit) const {
        for (std::size_t index = 0; index < file_.size(); ++index) {
            const Elf64_Shdr section = file_.header(index);
            if (section.sh_type == static_cast<std::uint32_t>(type)) visit(index, section);
        }
    }

    /// Older drivers write shorter rows, and the rest is then zero.
    template <typename Row>
    [[nodiscard]] Row row_of(const Elf64_Shdr& table, std::uint64_t index) const {
        Row row{};
        file_.row(table, index).copy(reinterpret_cast<char*>(&row), sizeof row);
        return row;
    }

    [[nodiscard]] std::size_t rows_in(const Elf64_Shdr& table) const {
        constexpr std::size_t most = 1024;
        return table.sh_entsize == 0 ? 0 : std::min(file_.contents(table).size() / table.sh_entsize, most);
    }

    template <typename Row, typename Visit>
    void each_row(DumpSection type, Visit visit) const {
        each(type, [&](std::size_t /*index*/, const Elf64_Shdr& table) {
            for (std::size_t at = 0; at < rows_in(table); ++at) visit(row_of<Row>(table, at));
        });
    }

    void read_code(const elf::GpuFile& cubin) {
        constexpr std::string_view prefix = ".text.";
        std::string_view lines;
        for (std::size_t index = 0; index < cubin.size(); ++index) {
            const Elf64_Shdr section = cubin.header(index);
            const std::string_view name = cubin.name(section);
            if (name == ".debug_line") lines = cubin.contents(section);
            if (!name.starts_with(prefix) || pc_ - section.sh_addr >= section.sh_size) continue;
            dump_.symbol = name.substr(prefix.size());
            code_ = section;
            const auto words = read_at<std::array<std::uint64_t, 2>>(cubin.contents(section), pc_ - section.sh_addr);
            if (words && dump_.fault == CoreDump::Fault::address)
                instruction_ = nvidia::decode_memory_instruction((*words)[0], (*words)[1]);
        }
        if (instruction_) dump_.access = instruction_->writes ? CoreDump::Access::write : CoreDump::Access::read;
        if (const auto line = dump_.symbol.empty() ? std::nullopt : elf::line_in_cubin(lines, pc_))
            dump_.line = Location{line->file, line->line};
    }

    /// The GPU names the warp only if it is still there. Otherwise others on that SM may just have done the same.
    [[nodiscard]] bool took_part(const Elf64_Shdr& threads, const ThreadRow& thread, bool needs_mark) const {
        constexpr std::uint64_t just_after = 128;
        // The mark can also fall on a warp of the next kernel.
        if (thread.pc - code_.sh_addr >= code_.sh_size || thread.pc == code_.sh_addr) return false;
        const Elf64_Shdr warps = file_.header(threads.sh_link);
        const auto warp = row_of<WarpRow>(warps, threads.sh_info);
        if (needs_mark)
            return warp.has_error_pc != 0 ? warp.error_pc == pc_ : thread.exception != 0 && thread.pc == pc_;
        const Elf64_Shdr blocks = file_.header(warps.sh_link);
        return thread.pc - pc_ - 1 < just_after &&
               row_of<MultiprocessorRow>(file_.header(blocks.sh_link), blocks.sh_info).error_pc == pc_;
    }

    void read_threads(bool needs_mark) {
        constexpr std::size_t most_threads = 4096;
        std::map<std::pair<std::size_t, std::size_t>, CoreDump::Thread> found;
        each(DumpSection::threads, [&](std::size_t index, const Elf64_Shdr& threads) {
            const Elf64_Shdr warps = file_.header(threads.sh_link);
            for (std::size_t at = 0; at < rows_in(threads) && found.size() < most_threads; ++at) {
                if (const auto thread = row_of<ThreadRow>(threads, at); took_part(threads, thread, needs_mark))
                    found[{index, at}] = {row_of<BlockRow>(file_.header(warps.sh_link), warps.sh_info).index,
                                          thread.index};
            }
        });
        each(DumpSection::predicates, [&](std::size_t /*index*/, const Elf64_Shdr& section) {
            if (instruction_ && is_masked(file_.contents(section))) found.erase({section.sh_link, section.sh_info});
        });
        each(DumpSection::registers, [&](std::size_t /*index*/, const Elf64_Shdr& section) {
            const auto thread = found.find({section.sh_link, section.sh_info});
            if (instruction_ && thread != found.end()) read_address(file_.contents(section), thread->second);
        });
        for (const auto& [where, thread] : found) dump_.threads.push_back(thread);
    }

    [[nodiscard]] bool is_masked(std::string_view predicates) const {
        const auto value = read_at<std::uint32_t>(predicates, instruction_->predicate * sizeof(std::uint32_t));
        return instruction_->predicate != nvidia::MemoryInstruction::always && value &&
               (*value != 0) == instruction_->is_negated;
    }

    void read_address(std::string_view registers, CoreDump::Thread& thread) const {
        const auto read_register = [&](unsigned number) {
            const bool is_overwritten = number - instruction_->first_result < instruction_->results;
            return is_overwritten ? std::nullopt : read_at<std::uint32_t>(registers, number * sizeof(std::uint32_t));
        };
        const auto low = read_register(instruction_->address_register);
        const auto high = read_register(instruction_->address_register + 1);
        const std::uint64_t address = (std::uint64_t{high.value_or(0)} << 32U) + low.value_or(0) +
                                      static_cast<std::uint64_t>(low ? instruction_->offset : 0);
        if (low) thread.low_half = static_cast<std::uint32_t>(address);
        if (high) thread.high_half = static_cast<std::uint32_t>(address >> 32U);
    }

    elf::GpuFile file_;
    std::uint32_t exception_ = 0;
    std::uint64_t pc_ = 0;
    Elf64_Shdr code_{};  ///< of the function that faulted
    std::optional<nvidia::MemoryInstruction> instruction_;
    CoreDump dump_;
};

}  // namespace

std::optional<CoreDump> read_core_dump(std::string_view bytes) {
    return DumpReader(bytes).read();
}

}  // namespace cuwhy

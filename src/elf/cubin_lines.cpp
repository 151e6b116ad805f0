// The line programs of DWARF 2 to 4, with NVIDIA's one addition for inlined calls.
#include <utility>
#include <vector>

#include "base/mapped_file.hpp"
#include "base/paths.hpp"
#include "base/text.hpp"
#include "elf/gpu_elf.hpp"

namespace cuwhy::elf {
namespace {

/// Past the end, all that is read is zero.
struct Cursor {
    std::string_view rest;

    std::string_view take(std::uint64_t size) {
        const std::string_view part = rest.substr(0, size);
        rest.remove_prefix(part.size());
        return part;
    }
    template <typename Number>
    Number fixed() {
        return read_at<Number>(take(sizeof(Number)), 0).value_or(0);
    }
    std::uint64_t leb128(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 63; shift += 7) {
            const std::uint64_t byte = fixed<std::uint8_t>();
            value |= (byte & 0x7FU) << shift;
            if (byte < 0x80) return is_signed && byte >= 0x40 ? value | (~std::uint64_t{0x7F} << shift) : value;
        }
        return value;
    }
    std::string_view text() {
        const std::string_view found = take(rest.find('\0'));
        take(1);
        return found;
    }
};

class LineProgram {
public:
    explicit LineProgram(std::string_view unit) : code_{unit} {
        const auto version = code_.fixed<std::uint16_t>();
        Cursor header{code_.take(code_.fixed<std::uint32_t>())};
        step_ = header.fixed<std::uint8_t>();
        header.take(version == 4 ? 2 : 1);
        line_base_ = header.fixed<std::int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a number
        line_range_ = header.fixed<std::uint8_t>();
        operand_counts_ = header.take(header.fixed<std::uint8_t>() - 1U);
        if (version < 2 || version > 4 || line_range_ == 0) code_ = {};
        for (auto folder = header.text(); !folder.empty(); folder = header.text()) folders_.push_back(folder);
        for (auto name = header.text(); !name.empty(); name = header.text()) {
            files_.emplace_back(header.leb128(), name);
            header.leb128();  // its time
            header.leb128();  // its size
        }
    }

    std::optional<CubinLine> find(std::uint64_t address) {
        while (!code_.rest.empty()) {
            if (!run_one()) continue;
            if (!rows_.empty() && rows_.back().address <= address && address < row_.address) return outside_libraries();
            rows_.push_back(row_);
            if (!std::exchange(ends_sequence_, false)) continue;
            rows_.clear();
            row_ = {};
        }
        return std::nullopt;
    }

private:
    struct Row {
        std::uint64_t address = 0;
        std::uint64_t file = 1;
        std::uint64_t line = 1;
        std::uint64_t caller = 0;  ///< the row of the call that it was inlined at, from 1
    };

    /// Says whether the instruction adds a row.
    bool run_one() {
        enum : std::uint8_t { extended, copy, advance_pc, advance_line, set_file, const_add_pc = 8, fixed_advance_pc };
        const std::size_t first_special = operand_counts_.size() + 1;
        const std::size_t opcode = code_.fixed<std::uint8_t>();
        if (opcode >= first_special) {
            row_.address += step_ * ((opcode - first_special) / line_range_);
            row_.line += static_cast<std::uint64_t>(line_base_) + ((opcode - first_special) % line_range_);
            return true;
        }
        switch (opcode) {
            case extended:
                return run_extended(Cursor{code_.take(code_.leb128())});
            case advance_pc:
                row_.address += step_ * code_.leb128();
                break;
            case advance_line:
                row_.line += code_.leb128(true);
                break;
            case set_file:
                row_.file = code_.leb128();
                break;
            case const_add_pc:
                row_.address += step_ * ((255 - first_special) / line_range_);
                break;
            case fixed_advance_pc:
                row_.address += code_.fixed<std::uint16_t>();
                break;
            default:
                for (auto left = static_cast<std::uint8_t>(operand_counts_[opcode - 1]); left > 0; --left)
                    code_.leb128();
        }
        return opcode == copy;
    }

    bool run_extended(Cursor instruction) {
        enum : std::uint8_t { end_sequence = 1, set_address, inlined_call = 0x90 };
        const auto opcode = instruction.fixed<std::uint8_t>();
        if (opcode == set_address) row_.address = instruction.fixed<std::uint64_t>();
        if (opcode == inlined_call) row_.caller = instruction.leb128();
        return ends_sequence_ = opcode == end_sequence;
    }

    [[nodiscard]] std::string path_of(const Row& row) const {
        if (row.file == 0 || row.file > files_.size()) return "";
        const auto& [folder, name] = files_[row.file - 1];
        const bool has_folder = folder > 0 && folder <= folders_.size() && !name.starts_with('/');
        return has_folder ? join_path(std::string(folders_[folder - 1]), name) : std::string(name);
    }

    [[nodiscard]] std::optional<CubinLine> outside_libraries() const {
        std::size_t at = rows_.size() - 1;
        for (; rows_[at].caller != 0 && rows_[at].caller <= at; at = rows_[at].caller - 1) {
            const std::string path = path_of(rows_[at]);
            const bool is_toolkits =
                contains(path, "/include/") && (contains(path, "cuda") || path.starts_with("/usr/"));
            if (!is_toolkits && !contains(path, "-packages/")) break;
        }
        const std::string path = path_of(rows_[at]);
        return path.empty() || rows_[at].line == 0 ? std::nullopt : std::optional(CubinLine{path, rows_[at].line});
    }

    Cursor code_;
    std::uint64_t step_ = 1;
    std::int64_t line_base_ = 0;
    std::size_t line_range_ = 1;
    std::string_view operand_counts_;
    std::vector<std::string_view> folders_;
    std::vector<std::pair<std::uint64_t, std::string_view>> files_;
    Row row_;
    std::vector<Row> rows_;  ///< of this sequence
    bool ends_sequence_ = false;
};

}  // namespace

std::optional<CubinLine> line_in_cubin(std::string_view table, std::uint64_t address) {
    for (Cursor units{table}; !units.rest.empty();) {
        if (auto line = LineProgram(units.take(units.fixed<std::uint32_t>())).find(address)) return line;
    }
    return std::nullopt;
}

}  // namespace cuwhy::elf

// Section 6.4 of DWARF 4, with the changes for .eh_frame in the Linux Standard Base.
#include "read/inspect/unwinder.hpp"

#include "base/mapped_file.hpp"

namespace cuwhy::live {
namespace {

/// Reads a table from the front. Past its end, all is zero.
class TableCursor {
public:
    explicit TableCursor(std::string_view bytes) : rest_(bytes) {}

    [[nodiscard]] bool is_done() const { return rest_.empty(); }
    [[nodiscard]] std::string_view rest() const { return rest_; }

    std::string_view take(std::uint64_t size) {
        const std::string_view part = rest_.substr(0, size);
        rest_.remove_prefix(part.size());
        return part;
    }
    template <typename T = std::uint8_t>
    T fixed() {
        return read_at<T>(take(sizeof(T)), 0).value_or(0);
    }
    /// LEB128. A negative one wraps around, as the sums that it goes into do.
    std::uint64_t number(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t byte = fixed();
            value |= (byte & 0x7FU) << shift;
            if (byte >= 0x80) continue;
            return is_signed && byte >= 0x40 && shift < 57 ? value | (~std::uint64_t{0} << (shift + 7)) : value;
        }
        return value;
    }
    /// The value as it is stored, without what it is relative to.
    std::uint64_t encoded(unsigned encoding) {
        switch (encoding & 7U) {
            case 1:
                return number();
            case 2:
                return fixed<std::uint16_t>();
            case 3:
                return fixed<std::uint32_t>();
            default:
                return fixed<std::uint64_t>();
        }
    }

private:
    std::string_view rest_;
};

/// Where a value is to be had: at, or as, a register or the frame's address plus an offset.
struct Recipe {
    static constexpr std::uint64_t frame_address = 1000;
    static constexpr std::uint64_t lost = 1001;

    std::uint64_t base = lost;
    std::uint64_t offset = 0;
    bool is_stored = false;
};

struct UnwindRow {
    Recipe frame_address;
    std::map<std::uint64_t, Recipe> registers;  ///< those that the function has moved
};

/// Compilers and signal frames use only a register plus an offset, which may then be read.
Recipe recipe_of(std::string_view expression, bool is_stored) {
    constexpr unsigned first_register = 0x70;
    constexpr std::string_view dereference = "\x06";
    TableCursor cursor(expression);
    const unsigned base = cursor.fixed() - first_register;
    const std::uint64_t offset = cursor.number(true);
    const bool is_understood = base < 32 && (cursor.is_done() || (!is_stored && cursor.rest() == dereference));
    return is_understood ? Recipe{base, offset, is_stored || !cursor.is_done()} : Recipe{};
}

/// Works out one row of a function's table.
class RowBuilder {
public:
    RowBuilder(std::uint64_t code_unit, std::uint64_t data_unit, Address wanted)
        : code_unit_(code_unit), data_unit_(data_unit), wanted_(wanted) {}

    UnwindRow build(std::string_view shared, std::string_view own) {
        for (const auto instructions : {shared, own}) {
            initial_ = row_;
            for (TableCursor cursor(instructions); !cursor.is_done() && position_ <= wanted_;) step(cursor);
        }
        return row_;
    }

private:
    static constexpr std::size_t most_remembered = 16;

    void restore(std::uint64_t number) {
        row_.registers.erase(number);
        if (initial_.registers.contains(number)) row_.registers[number] = initial_.registers[number];
    }

    void step(TableCursor& cursor) {
        const unsigned code = cursor.fixed();
        const unsigned operand = code & 0x3FU;
        Recipe& frame = row_.frame_address;
        switch (code >= 0x40 ? code & 0xC0U : code) {
            case 0x00:  // nop
            case 0x2D:  // aarch64's negate_ra_state
                return;
            case 0x40:  // advance_loc, and its wider forms
                position_ += operand * code_unit_;
                return;
            case 0x02:
            case 0x03:
            case 0x04:
                position_ += (code == 0x02 ? cursor.fixed() : cursor.encoded(code - 1)) * code_unit_;
                return;
            case 0x80:  // offset
                row_.registers[operand] = {Recipe::frame_address, cursor.number() * data_unit_, true};
                return;
            case 0xC0:  // restore
                return restore(operand);
            case 0x0A:  // remember_state
                if (remembered_.size() < most_remembered) remembered_.push_back(row_);
                return;
            case 0x0B:  // restore_state
                if (remembered_.empty()) return;
                row_ = std::move(remembered_.back());
                return remembered_.pop_back();
            case 0x0C:  // def_cfa
                frame = {cursor.number(), cursor.number()};
                return;
            case 0x12:  // def_cfa_sf
                frame = {cursor.number(), cursor.number(true) * data_unit_};
                return;
            case 0x0D:  // def_cfa_register
                frame.base = cursor.number();
                return;
            case 0x0E:  // def_cfa_offset
                frame.offset = cursor.number();
                return;
            case 0x13:  // def_cfa_offset_sf
                frame.offset = cursor.number(true) * data_unit_;
                return;
            case 0x0F:  // def_cfa_expression
                frame = recipe_of(cursor.take(cursor.number()), false);
                return;
            default:
                return step_for_register(code, cursor.number(), cursor);
        }
    }

    void step_for_register(unsigned code, std::uint64_t number, TableCursor& cursor) {
        switch (code) {
            case 0x05:  // offset_extended
            case 0x11:  // offset_extended_sf
                row_.registers[number] = {Recipe::frame_address, cursor.number(code == 0x11) * data_unit_, true};
                return;
            case 0x06:  // restore_extended
                return restore(number);
            case 0x07:  // undefined
                row_.registers[number] = {};
                return;
            case 0x08:  // same_value
                row_.registers.erase(number);
                return;
            case 0x09:  // register
                row_.registers[number] = {cursor.number()};
                return;
            case 0x10:  // expression
                row_.registers[number] = recipe_of(cursor.take(cursor.number()), true);
                return;
            case 0x2E:  // GNU_args_size
                return;
            default:
                row_ = {};
                position_ = wanted_ + 1;
        }
    }

    std::uint64_t code_unit_;
    std::uint64_t data_unit_;
    Address wanted_;
    Address position_ = 0;
    UnwindRow row_;
    UnwindRow initial_;
    std::vector<UnwindRow> remembered_;
};

struct IndexEntry {
    Address function = 0;
    Address description = 0;
};

/// From the sorted table in .eh_frame_hdr, in the one form that linkers write.
std::optional<IndexEntry> index_entry(Memory& code, Address index, Address instruction) {
    constexpr std::string_view usual_header = "\x01\x1B\x03\x3B";
    if (index == 0 || code.bytes(index, usual_header.size()) != usual_header) return std::nullopt;
    const auto column = [&](Address row, int offset) {
        return index + static_cast<Address>(code.at<std::int32_t>(index + 12 + (8 * row), offset));
    };
    Address low = 0;
    for (Address high = code.at<std::uint32_t>(index, 8); low + 1 < high;) {
        const Address middle = (low + high) / 2;
        (column(middle, 0) <= instruction ? low : high) = middle;
    }
    return IndexEntry{column(low, 0), column(low, 4)};
}

/// What follows the length of a CIE or an FDE.
std::string entry_at(Memory& code, Address address) {
    constexpr std::uint32_t longest = 1U << 18U;
    return code.bytes(address + 4, std::min(code.at<std::uint32_t>(address), longest));
}

struct Unwinding {
    UnwindRow row;
    std::uint64_t return_register = 0;
};

std::optional<Unwinding> unwinding_at(AddressSpace& space, Address instruction) {
    const Module* module = space.module_at(instruction);
    const auto entry = module != nullptr ? index_entry(space.code(), module->frame_index, instruction) : std::nullopt;
    if (!entry) return std::nullopt;
    const std::string own_bytes = entry_at(space.code(), entry->description);
    TableCursor own(own_bytes);
    const std::string shared_bytes = entry_at(space.code(), entry->description + 4 - own.fixed<std::uint32_t>());
    TableCursor shared(shared_bytes);
    shared.take(5);  // its id and version
    const std::string_view additions = shared.take(shared.rest().find('\0') + 1);
    if (!additions.starts_with('z')) return std::nullopt;
    const std::uint64_t code_unit = shared.number();
    const std::uint64_t data_unit = shared.number(true);
    const std::uint64_t return_register = shared.number();
    TableCursor added(shared.take(shared.number()));
    unsigned encoding = 0;
    for (const char letter : additions) {
        if (letter == 'R') encoding = added.fixed();
        if (letter == 'L') added.take(1);
        if (letter == 'P') added.encoded(added.fixed());
    }
    own.encoded(encoding);  // the function's start, which the index has given
    if (instruction - entry->function >= own.encoded(encoding)) return std::nullopt;
    own.take(own.number());
    return Unwinding{RowBuilder(code_unit, data_unit, instruction - entry->function).build(shared.rest(), own.rest()),
                     return_register};
}

std::optional<Registers> caller_of(const Registers& frame, const Unwinding& unwinding, const ThreadImage& image) {
    constexpr Address without_signature = (Address{1} << 48U) - 1;
    const Address stack_start = image.registers.values[Registers::stack_pointer].value_or(0);
    std::optional<Address> frame_address;
    const auto value_of = [&](const Recipe& recipe) -> std::optional<Address> {
        std::optional<Address> base;
        if (recipe.base == Recipe::frame_address) base = frame_address;
        if (recipe.base < frame.values.size()) base = frame.values.at(recipe.base);
        if (!base) return std::nullopt;
        return recipe.is_stored ? read_at<Address>(image.stack, *base + recipe.offset - stack_start)
                                : *base + recipe.offset;
    };
    frame_address = value_of(unwinding.row.frame_address);
    Registers caller = frame;
    caller.values[Registers::stack_pointer] = frame_address;
    for (const auto& [number, recipe] : unwinding.row.registers) {
        if (number < caller.values.size()) caller.values.at(number) = value_of(recipe);
    }
    if (!frame_address || unwinding.return_register >= caller.values.size()) return std::nullopt;
    const Address returns_to = caller.values.at(unwinding.return_register).value_or(0) & without_signature;
    caller.instruction = returns_to - 1;
    return returns_to == 0 ? std::nullopt : std::optional(caller);
}

}  // namespace

NativeStack unwind(AddressSpace& space, const ThreadImage& image) {
    constexpr std::size_t deepest = 256;
    NativeStack stack;
    for (std::optional frame = image.registers; frame && stack.frames.size() < deepest;) {
        stack.frames.push_back(*frame);
        const auto unwinding = unwinding_at(space, frame->instruction);
        if (!unwinding) break;
        const auto returns = unwinding->row.registers.find(unwinding->return_register);
        stack.is_whole = returns != unwinding->row.registers.end() && returns->second.base == Recipe::lost;
        frame = caller_of(*frame, *unwinding, image);
    }
    return stack;
}

}  // namespace cuwhy::live

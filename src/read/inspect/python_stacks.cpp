#include "read/inspect/python_stacks.hpp"

#include "base/encoding.hpp"
#include "base/file_tree.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "read/inspect/python_lines.hpp"

namespace cuwhy::live {

/// What a reader from outside needs beyond `cpython::Layout`.
struct PythonStacks::Offsets {
    int runtime_interpreters;  ///< from 3.13 on, these two move between releases, and the runtime lists them here
    int interpreter_threads;
    int thread_handle;
    int frame_globals;
    int frame_variables;
    int frame_instruction;
    int code_variable_count;
    int code_stack_size;
    int code_first_line;
    int code_variable_names;
    int code_line_table;
    int code_instructions;
    int tuple_items;
    int ascii_text;
    int other_text;
};

namespace {

constexpr int oldest_minor = 8;
constexpr auto offsets_by_minor = std::to_array<PythonStacks::Offsets>({
    {32, 8, 176, 48, 360, 104, 28, 32, 40, 72, 120, 0, 24, 48, 72},
    {32, 8, 176, 48, 360, 104, 28, 32, 40, 72, 120, 0, 24, 48, 72},
    {32, 8, 176, 48, 352, 96, 28, 32, 40, 72, 120, 0, 24, 48, 72},
    {40, 16, 152, 8, 72, 56, 76, 68, 72, 96, 136, cpython::instructions_in_3_11, 24, 48, 72},
    {40, 72, 136, 24, 72, 56, 72, 64, 68, 96, 136, 192, 24, 40, 56},
    {40, 72, 152, 24, 72, 56, 72, 64, 68, 96, 136, 200, 24, 40, 56},
    {40, 72, 152, 24, 80, 56, 72, 64, 68, 96, 136, 208, 32, 40, 56},
});
constexpr int object_body = 16;
constexpr int word = 8;
constexpr Address reference_tags = 3;

/// Where glibc keeps a thread's id in what a `pthread_t` points to.
#if defined(__x86_64__)
constexpr int pthread_id = 720;
#else
constexpr int pthread_id = 208;
#endif

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
    return ((hash ^ value) * 0x9E3779B97F4A7C15U) + (hash >> 29U);
}

/// In a library, in the program, or in neither.
const Module* module_with_python(AddressSpace& space, SymbolFiles& files) {
    const std::string program = FileTree().link_target(formatted("/proc/{}/exe", space.pid())).value_or("");
    for (const bool in_library : {true, false}) {
        const Mapping* first = find_first(space.mappings(), [&](const Mapping& mapping) {
            return in_library ? contains(mapping.path, "/libpython3.") && !mapping.path.ends_with("libpython3.so")
                              : mapping.path == program;
        });
        const Module* module = first != nullptr ? space.module_at(first->start) : nullptr;
        // A program that has its own interpreter may load the library too, and leave it unused.
        const Address runtime = module != nullptr ? files.exported(space, *module, "_PyRuntime") : 0;
        const Address type = runtime != 0 ? files.exported(space, *module, "PyCode_Type") : 0;
        constexpr int type_base = 256;  // set when the interpreter starts
        if (space.code().at(type, type_base) != 0) return module;
    }
    return nullptr;
}

}  // namespace

PythonStacks::PythonStacks(int pid, int minor)
    : memory_(pid),
      minor_(minor),
      layout_(*find_first(cpython::layouts, [&](const cpython::Layout& one) { return minor <= one.last_minor; })),
      offsets_(&offsets_by_minor.at(static_cast<std::size_t>(minor - oldest_minor))) {}

Result<std::optional<PythonStacks>> PythonStacks::find(AddressSpace& space, SymbolFiles& files) {
    const Module* module = module_with_python(space, files);
    if (module == nullptr) return std::nullopt;
    const auto symbol = [&](std::string_view name) { return files.exported(space, *module, name); };
    Memory& memory = space.code();
    int minor = symbol("Py_NewRef") != 0         ? 10
                : symbol("PyFrame_GetCode") != 0 ? 9
                : symbol("PyConfig_Clear") != 0  ? 8
                                                 : 7;
    if (const Address version = symbol("Py_Version")) minor = static_cast<int>((memory.at(version) >> 16U) & 0xFFU);
    if (minor < oldest_minor || minor > cpython::layouts.back().last_minor)
        return failure(formatted("cuwhy reads Python 3.{} to 3.{}, and this is {}", oldest_minor,
                                 cpython::layouts.back().last_minor,
                                 std::string_view(minor < oldest_minor ? "older" : "newer")));
    const Address runtime = symbol("_PyRuntime");
    constexpr int is_free_threaded = 16;
    if (minor >= 13 && memory.at(runtime, is_free_threaded) != 0)
        return failure("cuwhy cannot read a free-threaded Python");

    PythonStacks python(space.pid(), minor);
    const auto offset = [&](int at) { return minor >= 13 ? memory.at<int>(runtime, at) : at; };
    python.first_interpreter_ = runtime + static_cast<Address>(offset(python.offsets_->runtime_interpreters));
    python.first_thread_ = offset(python.offsets_->interpreter_threads);
    python.code_type_ = symbol("PyCode_Type");
    python.integer_type_ = symbol("PyLong_Type");
    python.float_type_ = symbol("PyFloat_Type");
    for (const auto* name : {"PyRangeIter_Type", "PyListIter_Type", "PyTupleIter_Type", "PyEnum_Type"}) {
        if (const Address type = symbol(name)) python.iterator_types_.push_back(type);
    }
    return python;
}

std::string PythonStacks::text_of(Address object) {
    constexpr std::size_t longest = 1024;
    constexpr int state_offset = 32;
    const unsigned state = memory_.at<std::uint8_t>(object, state_offset);
    const std::size_t width = (state >> 2U) & 7U;
    const bool is_ascii = (state & 0x40U) != 0;
    if ((state & 0x20U) == 0 || width == 0 || width > 4) return "";
    const std::size_t length = std::min<std::size_t>(memory_.at(object, object_body), longest);
    std::string units = memory_.bytes(
        object + static_cast<Address>(is_ascii ? offsets_->ascii_text : offsets_->other_text), length * width);
    if (is_ascii) return units;
    std::string text;
    for (std::size_t at = 0; at < units.size(); at += width) {
        std::uint32_t character = 0;
        std::memcpy(&character, &units[at], width);
        append_utf8(text, character);
    }
    return text;
}

PythonStacks::Code PythonStacks::read_code(Address code) {
    constexpr int most_slots = 512;
    constexpr int bytes_body = 32;
    const Offsets& at = *offsets_;
    const Address table = memory_.at(code, at.code_line_table);
    Code found{.file = text_of(memory_.at(code, layout_.code_file)),
               .function = text_of(memory_.at(code, layout_.code_file + word)),
               .line_table = memory_.bytes(table + bytes_body, std::min(memory_.at(table, object_body), mebibyte)),
               .first_line = memory_.at<int>(code, at.code_first_line),
               .variables = std::clamp(memory_.at<int>(code, at.code_variable_count), 0, most_slots),
               .stack_size = std::clamp(memory_.at<int>(code, at.code_stack_size), 0, most_slots)};
    found.is_pythons = found.file.starts_with("<frozen") ||
                       ((contains(found.file, "/lib/python3") || contains(found.file, "/lib64/python3")) &&
                        !contains(found.file, "-packages/"));
    found.is_packages = contains(found.file, "-packages/") || contains(found.file, "/torch/");
    const bool is_spawner = found.function == "_wrap" && found.file.ends_with("multiprocessing/spawn.py");
    const Address names = memory_.at(code, at.code_variable_names);
    const bool may_have_rank = is_spawner || (!found.is_pythons && !found.is_packages);
    // Only an argument of the first few: a loop over ranks has a variable of that name too.
    for (int index = 0; may_have_rank && index < std::min(found.variables, 2); ++index) {
        const std::string name = text_of(memory_.at(names, at.tuple_items + (index * word)));
        if (is_spawner ? name == "i" : name == "rank" || name == "global_rank") found.rank_variable = index;
    }
    return found;
}

std::optional<std::size_t> PythonStacks::code_index(Address code) {
    if (memory_.at(code, cpython::object_type) != code_type_) return std::nullopt;
    // A freed code object's address is soon reused.
    const std::array key{code, memory_.at(code, layout_.code_file), memory_.at(code, layout_.code_file + word),
                         memory_.at(code, offsets_->code_line_table)};
    const auto [entry, is_new] = code_indexes_.try_emplace(key, codes_.size());
    if (is_new) codes_.push_back(read_code(code));
    return entry->second;
}

/// A number's address is reused, and an iterator's stays, so of those it is the content that tells.
std::uint64_t PythonStacks::hash_value(Address object, bool only_numbers) {
    object &= ~reference_tags;
    const Address type = memory_.at(object, cpython::object_type);
    if (holds(iterator_types_, type)) return memory_.at(object, object_body);
    if (type == float_type_) return memory_.at(object, object_body);
    if (type == integer_type_) return memory_.at<std::uint32_t>(object, object_body + word);
    return only_numbers ? 0 : object;
}

std::uint64_t PythonStacks::hash_globals(Address frame) {
    constexpr int dictionary_keys = 32;
    constexpr Address most_entries = 2000;
    const Address keys = memory_.at(memory_.at(frame, offsets_->frame_globals), dictionary_keys);
    const bool is_old = minor_ < 11;
    const Address slots = memory_.at(keys, word);
    const Address index_bytes = is_old ? slots * (slots <= 0xFF     ? 1
                                                  : slots <= 0xFFFF ? 2
                                                                    : 4)
                                       : Address{1} << ((slots >> 8U) & 31U);
    const Address entry_size = is_old || ((slots >> 16U) & 0xFFU) == 0 ? 24 : 16;
    const Address entries = keys + (is_old ? 40 : 32) + index_bytes;
    std::uint64_t hash = 0;
    for (Address count = std::min(memory_.at(keys, is_old ? 32 : 24), most_entries); count > 0; --count)
        hash = mixed(hash, hash_value(memory_.at(entries + (count * entry_size), -word)));
    return hash;
}

std::uint64_t PythonStacks::hash_variables(Address frame, const Code& code) {
    constexpr int frame_stack = 64;
    std::uint64_t hash = 0;
    const Address variables = frame + static_cast<Address>(offsets_->frame_variables);
    for (int index = 0; index < code.variables; ++index)
        hash = mixed(hash, hash_value(memory_.at(variables, index * word), code.is_packages));
    // The iterator of each `for` is at the bottom of the frame's stack. Further up are leftovers, which may be freed.
    const Address stack =
        minor_ < 11 ? memory_.at(frame, frame_stack) : variables + static_cast<Address>(code.variables * word);
    for (int index = 0; index < code.stack_size; ++index) {
        const Address object = memory_.at(stack, index * word) & ~reference_tags;
        if (!holds(iterator_types_, memory_.at(object, cpython::object_type))) break;
        hash = mixed(hash, hash_value(object));
    }
    return hash;
}

PythonStacks::Stack PythonStacks::read_thread(Address thread) {
    constexpr int deepest = 1200;
    Stack stack;
    Address frame = memory_.at(thread, layout_.thread_frame);
    if (layout_.then_frame != cpython::absent) frame = memory_.at(frame, layout_.then_frame);
    for (int depth = 0; frame != 0 && depth < deepest; ++depth, frame = memory_.at(frame, layout_.frame_previous)) {
        const Address object = memory_.at(frame, layout_.frame_code) & ~reference_tags;
        const auto index = code_index(object);
        if (!index || codes_[*index].file == "<shim>") continue;
        const Code& code = codes_[*index];
        const auto instruction =
            static_cast<int>(minor_ < 11 ? Address{memory_.at<std::uint32_t>(frame, offsets_->frame_instruction)} *
                                               (minor_ == 10 ? 2U : 1U)
                                         : memory_.at(frame, offsets_->frame_instruction) - object -
                                               static_cast<Address>(offsets_->code_instructions));
        // Not the instruction: after some turns of a loop, Python makes the same call from another one.
        const std::int64_t line = code.first_line + python_line_offset(minor_, code.line_table, instruction);
        stack.frames.push_back({*index, static_cast<std::uint64_t>(std::max<std::int64_t>(line, 0))});
        stack.calls = mixed(stack.calls, *index + 1);
        if (code.is_pythons) continue;
        stack.state =
            mixed(mixed(mixed(stack.state, *index + 1), stack.frames.back().line), hash_variables(frame, code));
        if (code.function == "<module>") stack.globals = hash_globals(frame);
        if (code.rank_variable == cpython::absent) continue;
        const Address rank =
            memory_.at(frame, offsets_->frame_variables + (code.rank_variable * word)) & ~reference_tags;
        if (memory_.at(rank, cpython::object_type) != integer_type_) continue;
        const Address size = memory_.at(rank, object_body);
        const bool is_zero = minor_ < 12 ? size == 0 : (size & 3U) == 1;
        const bool has_one_digit = minor_ < 12 ? size == 1 : (size & ~Address{4}) == 8;
        if (is_zero || has_one_digit) stack.rank = is_zero ? 0 : memory_.at<int>(rank, object_body + word);
    }
    return stack;
}

std::map<int, PythonStacks::Stack> PythonStacks::read() {
    constexpr int most_threads = 512;
    constexpr int next_thread = 8;
    memory_.forget();
    std::map<int, Stack> stacks;
    Address thread = memory_.at(memory_.at(first_interpreter_), first_thread_);
    for (int count = 0; thread != 0 && count < most_threads; ++count, thread = memory_.at(thread, next_thread)) {
        // Python's own note of the id is missing before 3.11, and stale after a fork.
        const int id = memory_.at<int>(memory_.at(thread, offsets_->thread_handle), pthread_id);
        if (Stack stack = read_thread(thread); !stack.frames.empty()) stacks.emplace(id, std::move(stack));
    }
    return stacks;
}

LiveFrame PythonStacks::describe(const Frame& frame) const {
    const Code& code = codes_.at(frame.code);
    return {code.function, code.file, frame.line};
}

}  // namespace cuwhy::live

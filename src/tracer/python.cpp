#include "tracer/python.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <vector>

#include "base/python_layout.hpp"
#include "tracer/arena.hpp"
#include "tracer/loader.hpp"

namespace cuwhy::tracer::python {
namespace {

using Address = const char*;
using cpython::absent;
using cpython::instructions_in_3_11;
using cpython::Layout;
using cpython::layouts;
using cpython::object_type;

template <typename Type>
Type symbol(const char* name) {
    // A null handle is the global scope, which holds the interpreter.
    return reinterpret_cast<Type>(symbol_in(nullptr, name));
}

struct Interpreter {
    Layout layout;
    int (*is_running)() = symbol<int (*)()>("Py_IsInitialized");
    Address (*this_thread)() = symbol<Address (*)()>("PyGILState_GetThisThreadState");
    Address code_type = symbol<Address>("PyCode_Type");
    Address frame_type = symbol<Address>("PyFrame_Type");
    long (*text_length)(Address) = symbol<long (*)(Address)>("PyUnicode_GetLength");
    std::uint32_t (*character)(Address, long) = symbol<std::uint32_t (*)(Address, long)>("PyUnicode_ReadChar");
    int (*code_line)(Address, int) = symbol<int (*)(Address, int)>("PyCode_Addr2Line");
    int (*frame_line)(Address) = symbol<int (*)(Address)>(layout.first_minor < 11
                                                              ? "PyFrame_GetLineNumber"
                                                              : "PyUnstable_InterpreterFrame_GetLine");

    [[nodiscard]] bool is_whole() const {
        return is_running != nullptr && this_thread != nullptr && code_type != nullptr && text_length != nullptr &&
               character != nullptr && code_line != nullptr && (frame_line != nullptr || layout.first_minor == 11);
    }
};

std::atomic<const Interpreter*> interpreter;

Address pointer_at(Address object, int offset) {
    Address found = nullptr;
    if (object != nullptr) std::memcpy(static_cast<void*>(&found), object + offset, sizeof found);
    return found;
}

int line_of(const Interpreter& python, Address frame, Address code) {
    if (python.layout.first_minor != 11) return python.frame_line(frame);
    const Address instruction = pointer_at(frame, python.layout.frame_instruction);
    return python.code_line(code, static_cast<int>(instruction - code - instructions_in_3_11));
}

template <typename Visit>
void each_raw_frame(Visit visit) {
    constexpr int deepest = 128;
    const Interpreter* python = interpreter;
    if (python == nullptr || python->is_running() == 0) return;
    const Layout layout = python->layout;
    Address frame = pointer_at(python->this_thread(), layout.thread_frame);
    if (layout.then_frame != absent) frame = pointer_at(frame, layout.then_frame);
    for (int depth = 0; frame != nullptr && depth < deepest; ++depth) {
        if (layout.first_minor < 11 && pointer_at(frame, object_type) != python->frame_type) return;
        visit(*python, frame);
        frame = pointer_at(frame, layout.frame_previous);
    }
}

/// Null for the interpreter's own frames. Debugging and free-threaded builds have other object headers, and so have
/// none.
Address code_of(const Interpreter& python, Address frame) {
    constexpr std::uintptr_t tag_bits = 3;
    const auto tagged = reinterpret_cast<std::uintptr_t>(pointer_at(frame, python.layout.frame_code));
    const auto* code = reinterpret_cast<Address>(tagged & ~tag_bits);
    return pointer_at(code, object_type) == python.code_type ? code : nullptr;
}

template <typename Visit>
void each_frame(Visit visit) {
    each_raw_frame([&](const Interpreter& python, Address frame) {
        if (const Address code = code_of(python, frame)) visit(python, frame, code);
    });
}

void append_utf8(std::string& text, std::uint32_t character) {
    const unsigned more = character < 0x80 ? 0U : character < 0x800 ? 1U : character < 0x10000 ? 2U : 3U;
    constexpr std::array<std::uint32_t, 4> leads{0, 0xC0, 0xE0, 0xF0};
    text += character < ' ' ? '?' : static_cast<char>(leads[more] | (character >> (6 * more)));
    for (unsigned left = more; left > 0; --left)
        text += static_cast<char>(0x80U | ((character >> (6 * (left - 1))) & 0x3FU));
}

std::string text_of(const Interpreter& python, Address object) {
    constexpr long longest = 200;
    std::string text;
    const long length = python.text_length(object);
    for (long at = std::max(0L, length - longest); at < length; ++at) append_utf8(text, python.character(object, at));
    return text;
}

bool is_package(std::string_view folder) {
    const int programs_errno = errno;
    const bool exists = access((std::string(folder) + "__init__.py").c_str(), F_OK) == 0;
    errno = programs_errno;
    return exists;
}

/// Where the package's name starts in the path of a file that is installed, or that belongs to a well-known library in
/// a checkout of its source. Any other editable install may be the user's own project.
std::optional<std::size_t> start_of_package(std::string_view file) {
    constexpr std::string_view installed = "-packages/";
    if (const auto at = file.rfind(installed); at != std::string_view::npos) return at + installed.size();
    constexpr auto libraries = std::to_array<std::string_view>(
        {"/torch/", "/torchvision/", "/triton/", "/transformers/", "/diffusers/", "/accelerate/", "/peft/", "/trl/",
         "/vllm/", "/sglang/", "/flash_attn/", "/flashinfer/", "/xformers/", "/bitsandbytes/", "/deepspeed/",
         "/transformer_engine/", "/lightning/", "/jax/", "/cupy/"});
    for (const std::string_view name : libraries) {
        for (auto at = file.find(name); at != std::string_view::npos; at = file.find(name, at + 1)) {
            // Only a package that is inside no other is imported by that name.
            if (is_package(file.substr(0, at + name.size())) && !is_package(file.substr(0, at + 1))) return at + 1;
        }
    }
    return std::nullopt;
}

/// A library's package, Python's own files, a package's script, or code that a compiler wrote.
bool is_library(std::string_view file) {
    constexpr auto marks =
        std::to_array<std::string_view>({"/lib/python3", "/lib64/python3", "torchinductor_", "/huggingface/modules/"});
    const bool is_script = file.substr(0, file.rfind('/')).ends_with("/bin") && !file.ends_with(".py");
    return file.starts_with("<frozen") || file.starts_with("<eval_with_key") || is_script || start_of_package(file) ||
           std::ranges::any_of(marks, [&](std::string_view mark) { return file.find(mark) != std::string_view::npos; });
}

bool only_passes_on(std::string_view function) {
    return function.find("wrap") != std::string_view::npos || function == "_call_impl" || function == "inner" ||
           function.starts_with("decorate_") || function == "_use_grad" || function == "_fn" || function == "fn";
}

}  // namespace

void find_interpreter() {
    const auto get_version = interpreter == nullptr ? symbol<const char* (*)()>("Py_GetVersion") : nullptr;
    if (get_version == nullptr || std::strncmp(get_version(), "3.", 2) != 0) return;
    const int minor = std::atoi(get_version() + 2);
    for (const auto& layout : layouts) {
        if (minor < layout.first_minor || minor > layout.last_minor) continue;
        if (const Interpreter found{layout}; found.is_whole()) interpreter = make_for_ever<Interpreter>(found);
    }
}

std::uint64_t fingerprint() {
    std::uint64_t hash = 0;
    const auto mix = [&](auto value) { hash = (hash ^ std::uint64_t(value)) * 0x9E3779B97F4A7C15U + (hash >> 29U); };
    each_raw_frame([&](const Interpreter& python, Address frame) {
        const Layout& layout = python.layout;
        // The instruction's address tells the function and its line, with no look at the code, which is out of the
        // cache.
        if (layout.frame_instruction != absent) mix(pointer_at(frame, layout.frame_instruction));
        const bool is_function = layout.frame_names != absent && pointer_at(frame, layout.frame_names) == nullptr;
        const Address code = is_function ? nullptr : code_of(python, frame);
        if (code == nullptr) return;
        // The code of a module or a notebook's cell is soon freed, and its address reused, but hardly with the same
        // names.
        mix(pointer_at(code, layout.code_file));
        mix(pointer_at(code, layout.code_file + 8));
        if (layout.frame_instruction == absent) mix(python.frame_line(frame));
    });
    return hash;
}

std::string describe() {
    constexpr std::size_t innermost_kept = 3;
    constexpr std::size_t outermost_kept = 7;
    std::vector<std::string> library_frames;
    std::string user_frames;
    int user_frames_left = 5;
    bool in_module = false;
    // Libraries run code that they wrote as text, and so does `python -c`.
    Address outermost_script = nullptr;
    each_frame([&](const Interpreter& python, Address frame, Address code) {
        const std::string file = text_of(python, pointer_at(code, python.layout.code_file));
        if (!is_library(file) && file != "<string>" && file != "<shim>") outermost_script = frame;
    });
    each_frame([&](const Interpreter& python, Address frame, Address code) {
        const std::string function = text_of(python, pointer_at(code, python.layout.code_file + 8));
        in_module = in_module || function == "_call_impl";
        const std::string file =
            user_frames_left > 0 ? text_of(python, pointer_at(code, python.layout.code_file)) : "<shim>";
        const bool in_library = is_library(file) || (outermost_script != nullptr && file == "<string>");
        if (frame == outermost_script) outermost_script = nullptr;
        if (file == "<shim>" || (in_library && (!user_frames.empty() || only_passes_on(function)))) return;
        const std::string text =
            (in_library ? "L\t" : "U\t") + std::to_string(line_of(python, frame, code)) + '\t' + function + '\t';
        if (in_library) {
            library_frames.push_back(text + file.substr(start_of_package(file).value_or(0)) + '\n');
        } else {
            user_frames += text + file + '\n';
            --user_frames_left;
        }
    });
    std::string text(in_module ? module_mark : "");
    for (std::size_t at = 0; at < library_frames.size(); ++at) {
        if (at < innermost_kept || at + outermost_kept >= library_frames.size()) text += library_frames[at];
    }
    return text + user_frames;
}

}  // namespace cuwhy::tracer::python

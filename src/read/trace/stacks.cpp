#include "read/trace/stacks.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/files.hpp"
#include "base/mapped_file.hpp"
#include "base/ranges.hpp"
#include "elf/elf_file.hpp"

namespace cuwhy {
namespace {

constexpr std::size_t most_remembered_frames = 10'000;

/// NVIDIA's libraries, the runtime where it is linked in, the compiler's launch stubs and the C library.
bool is_plumbing(const Frame& frame) {
    constexpr auto files = std::to_array<std::string_view>(
        {"libcuda.so", "libcudart", "libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse", "libcurand",
         "libcufile", "libc.so", "libc-", "libpthread", "libstdc++", "libffi", "ld-linux"});
    constexpr auto functions = std::to_array<std::string_view>(
        {"libcudart_static_", "__cuda", "cudart::", "__device_stub__", "__wrapper__device_stub", "_start"});
    const std::string file = file_name(frame.file);
    const std::string_view function = frame.function;
    const auto call = function.substr(function.starts_with("cudaError ") ? function.find(' ') + 1 : 0);
    const bool is_runtime_call = call.size() > 4 && call.starts_with("cuda") && call[4] >= 'A' && call[4] <= 'Z';
    constexpr auto sources =
        std::to_array<std::string_view>({"/usr/include/", "/include/c++/", "cuda_runtime", "/crt/", ".stub.c"});
    if (std::ranges::any_of(sources, [&](auto part) { return contains(frame.source, part); })) return true;
    return is_runtime_call || std::ranges::any_of(files, [&](auto start) { return file.starts_with(start); }) ||
           std::ranges::any_of(functions, [&](auto start) { return function.starts_with(start); });
}

}  // namespace

std::string demangled(std::string_view symbol) {
    std::string name(symbol);
    if (!name.starts_with("_Z")) return name;
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
    return plain ? plain.get() : name;
}

std::string StackReader::relative(std::string_view file) const {
    return std::string(file.substr(file.starts_with(own_folder_) ? own_folder_.size() : 0));
}

const std::string& StackReader::code_at(const std::string& file, std::uint64_t line) {
    if (code_.size() == most_remembered_frames) code_.clear();
    const auto [entry, is_new] = code_.try_emplace({file, line});
    if (is_new) entry->second = source_text(file, line);
    return entry->second;
}

const Stack& StackReader::native_frames(const std::string& file, std::uint64_t address) {
    if (frames_.size() == most_remembered_frames) frames_.clear();
    const auto [entry, is_new] = frames_.try_emplace({file, address});
    Stack& frames = entry->second;
    if (!is_new) return frames;
    Frame outer{Frame::Kind::native, "", file, address};
    const auto mapped = MappedFile::open(file);
    const auto parsed = elf::File::parse(mapped ? mapped->bytes() : "");
    if (parsed) outer.function = demangled(parsed->function_at(address));
    // Installed libraries are large, and their lines are not the user's.
    if (parsed && !is_plumbing(outer) && !contains(file, "-packages/torch/lib/") &&
        !contains(file_name(file), "python")) {
        constexpr char shared_object = 3;
        for (const auto& line : line_tables_.at(file, address, mapped->bytes()[16] == shared_object))
            frames.push_back({outer.kind, demangled(line.function), file, address, relative(line.file), line.line});
    }
    if (frames.empty()) frames.push_back(outer);
    if (!outer.function.empty()) frames.back().function = outer.function;
    for (auto& frame : frames) {
        if (is_plumbing(frame)) frame.kind = Frame::Kind::native_library;
        if (frame.kind == Frame::Kind::native && frame.line != 0) frame.code = code_at(frame.source, frame.line);
    }
    return frames;
}

void StackReader::complete(Location& line) {
    line.file = relative(line.file);
    line.code = code_at(line.file, line.line);
}

Stack StackReader::read(std::string_view text) {
    Stack stack;
    std::string native_file;
    for (const auto line : split(text, '\n')) {
        const auto fields = split(line, '\t');
        const auto position = fields.size() >= 3 ? parse_number<std::uint64_t>(fields[1]) : std::nullopt;
        if (!position) continue;
        if (fields[0] == "N") {
            if (!fields[2].empty()) native_file = fields[2];
            append(stack, native_frames(native_file, *position));
        } else if (fields[0] == "B") {
            std::string type = demangled("_Z" + std::string(fields[2]));
            for (const std::string_view scope : {"torch::autograd::", "generated::"})
                type.erase(0, type.starts_with(scope) ? scope.size() : 0);
            stack.push_back({Frame::Kind::python_library, type, "", 0});
        } else if (fields.size() == 4) {
            Frame& frame =
                stack.emplace_back(Frame{fields[0] == "U" ? Frame::Kind::python : Frame::Kind::python_library,
                                         std::string(fields[2]), relative(fields[3]), *position});
            if (frame.kind == Frame::Kind::python) frame.code = code_at(frame.file, frame.position);
        }
    }
    return stack;
}

}  // namespace cuwhy

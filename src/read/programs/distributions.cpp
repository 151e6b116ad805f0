#include "read/programs/distributions.hpp"

#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/versions.hpp"
#include "read/programs/metadata.hpp"

namespace cuwhy {
namespace {

std::string_view digits_after(std::string_view text, std::string_view mark) {
    const auto at = text.rfind(mark);
    if (at == std::string_view::npos) return "";
    text.remove_prefix(at + mark.size());
    return text.substr(0, text.find_first_not_of("0123456789"));
}

/// From a name such as cupy-cuda12x or cudf-cu12, a version such as 2.5.1+cu124, or conda's cuda126_py312.
int cuda_in(std::string_view text) {
    for (const std::string_view mark : {"-cu", "+cu", "cuda"}) {
        const std::string_view digits = digits_after(text, mark);
        if (digits.size() == 2) return parse_number(digits).value_or(0) * 1000;
        if (digits.size() == 3)
            return (parse_number(digits.substr(0, 2)).value_or(0) * 1000) + ((digits[2] - '0') * 10);
    }
    return 0;
}

/// The quoted or bare value that follows `key` in a Python file that is only data.
std::string value_after(std::string_view source, std::string_view key) {
    const auto at = source.find(key);
    if (at == std::string_view::npos) return "";
    std::string_view rest = source.substr(at + key.size());
    rest = rest.substr(0, rest.find_first_of("\n)"));
    if (const auto equals = rest.find('='); equals != std::string_view::npos) rest.remove_prefix(equals + 1);
    rest.remove_prefix(std::min(rest.find_first_not_of(" ,:'\""), rest.size()));
    return std::string(rest.substr(0, rest.find_first_of(" ,}'\"")));
}

void read_build(const FileTree& tree, Distribution& found, std::string_view metadata) {
    Package& package = found.package;
    const auto source = [&](std::string_view file) { return tree.text(join_path(found.folder, file)); };
    const auto has = [&](std::string_view part) {
        return std::ranges::any_of(found.libraries, [&](const std::string& path) { return contains(path, part); });
    };
    package.cuda = std::max(cuda_in(package.name), cuda_in(package.version));
    const std::string_view framework = framework_of(package.name);
    if (package.name == "torch") {
        const std::string facts = source("torch/version.py");
        const std::string cuda = value_after(facts, "\ncuda");
        package.cuda = nvidia::parse_cuda_version(cuda).value_or(package.cuda);
        const auto is_set = [&](std::string_view key) { return !holds(Strings{"", "None"}, value_after(facts, key)); };
        package.cpu_only =
            (cuda == "None" || package.version.ends_with("+cpu")) && !is_set("\nhip") && !is_set("\nxpu");
    } else if (package.name == "torchvision" || package.name == "torchaudio") {
        package.cpu_only = package.version.ends_with("+cpu");
        package.cuda =
            std::max(package.cuda, cuda_in(value_after(source(package.name + "/version.py"), "__version__")));
    } else if (framework == "TensorFlow") {
        const std::string facts = source("tensorflow/python/platform/build_info.py");
        package.cpu_only = package.name == "tensorflow-cpu" || value_after(facts, "'is_cuda_build'") == "False";
        if (!package.cpu_only)
            package.cuda = nvidia::parse_cuda_version(value_after(facts, "'cuda_version'")).value_or(0);
        package.cudnn = parse_number(split(value_after(facts, "'cudnn_version'"), '.')[0]).value_or(0);
        // Later releases name no version there, but their `and-cuda` extra does.
        if (const auto at = metadata.find("nvidia-cudnn-cu");
            package.cuda == 0 && !package.cpu_only && at != std::string_view::npos)
            package.cuda = cuda_in(metadata.substr(at, metadata.find_first_of("<>=; \n", at) - at));
    } else if (package.name == "onnxruntime") {
        package.cpu_only = !has("providers_cuda");
    } else if (package.name == "onnxruntime-gpu") {
        const std::string facts = source("onnxruntime/capi/build_and_package_info.py");
        package.cuda = nvidia::parse_cuda_version(value_after(facts, "cuda_version")).value_or(0);
    }
}

/// The exact PyTorch that it requires, as "torch==2.5.1".
Strings read_pins(const Strings& requirements) {
    const std::string pin = requirement_on(requirements, "torch");
    return pin.starts_with("torch==") && !contains(pin, "*") && !contains(pin, ",") ? Strings{pin} : Strings{};
}

Strings list_libraries(std::string_view record) {
    Strings libraries;
    for (auto at = record.find(".so"); at != std::string_view::npos; at = record.find(".so", at)) {
        const auto start = record.rfind('\n', at) + 1;
        at = std::min(record.find('\n', at), record.size());
        const std::string_view line = record.substr(start, at - start);
        const auto suffix = line.rfind(".so");
        const std::string_view path = line.substr(0, line.find(',', suffix));
        const std::string_view ending = path.substr(suffix + 3);
        if (ending.find_first_not_of(".0123456789") == std::string_view::npos && (ending.empty() || ending[0] == '.'))
            libraries.emplace_back(path);
    }
    return libraries;
}

/// For a package that was installed without a list of its files.
Strings libraries_under(const FileTree& tree, const std::string& folder, std::string name) {
    std::ranges::replace(name, '-', '_');
    std::string listing;
    for (const auto& part : {name, name + "/lib"}) {
        for (const auto& file : tree.names(join_path(folder, part))) listing += join_path(part, file) + "\n";
    }
    return list_libraries(listing);
}

/// Uninstalling one of two wheels that share a folder takes the other's files too, and leaves its list as it was.
void note_lost_libraries(const FileTree& tree, Distribution& found) {
    Strings lost;
    for (const auto& library : found.libraries) {
        if (!tree.exists(join_path(found.folder, library))) lost.push_back(library);
    }
    if (lost.empty()) return;
    // No one who makes an image smaller deletes this. NVIDIA's wheels share theirs, and do without it.
    const std::string start = lost.back().substr(0, lost.back().find('/')) + "/__init__.py";
    if (!start.starts_with("nvidia/") && !tree.exists(join_path(found.folder, start)) &&
        contains("\n" + tree.read(found.record).value_or(""), "\n" + start + ","))
        lost.push_back(start);
    found.package.lost = std::move(lost);
}

void add_wheels(const FileTree& tree, const std::string& folder, std::vector<Distribution>& all) {
    constexpr std::size_t metadata_head = 64 * 1024UL;
    const std::size_t earlier = all.size();
    for (const auto& entry : tree.names(folder)) {
        const auto dash = entry.find('-');
        if ((!entry.ends_with(".dist-info") && !entry.ends_with(".egg-info")) || dash > entry.rfind('.')) continue;
        Distribution found{.package = {},
                           .folder = folder,
                           .libraries = {},
                           .record = join_path(folder, entry + "/RECORD"),
                           .requirements = {}};
        found.package.name = normalised_name(entry.substr(0, dash));
        const std::string rest = entry.substr(dash + 1, entry.rfind('.') - dash - 1);
        found.package.version = rest.substr(0, rest.find('-'));
        const auto is_same = [&](const Distribution& other) { return other.package.name == found.package.name; };
        if (std::any_of(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(earlier), is_same)) continue;
        const std::string info = join_path(folder, entry);
        found.libraries = list_libraries(tree.read(found.record).value_or(""));
        if (!tree.exists(found.record)) found.libraries = libraries_under(tree, folder, found.package.name);
        const std::string metadata = tree.read(info + "/METADATA", metadata_head).value_or("");
        found.requirements = read_requirements(metadata);
        Strings& requirements = found.package.requirements.emplace(found.requirements);
        std::erase_if(requirements, [](const std::string& one) { return !is_gpu_package(required_name(one)); });
        if (!found.libraries.empty() || is_gpu_package(found.package.name)) {
            found.package.pins = read_pins(requirements);
            read_build(tree, found, metadata);
        }
        if (is_gpu_package(found.package.name)) note_lost_libraries(tree, found);
        all.push_back(std::move(found));
    }
}

/// Its records are named NAME-VERSION-BUILD.json.
void add_conda_packages(const FileTree& tree, const std::string& prefix, std::vector<Distribution>& all) {
    for (const auto& entry : tree.names(join_path(prefix, "conda-meta"))) {
        const auto last = entry.rfind('-');
        const auto middle = last == std::string::npos || last == 0 ? std::string::npos : entry.rfind('-', last - 1);
        if (!entry.ends_with(".json") || middle == std::string::npos) continue;
        const std::string name =
            entry.starts_with("pytorch-") && middle == 7 ? "torch" : normalised_name(entry.substr(0, middle));
        // conda's onnxruntime is the wheel onnxruntime-gpu inside.
        auto* known = find_first(all, [&](const Distribution& one) {
            return one.package.name == name || (!one.folder.empty() && one.package.name == name + "-gpu");
        });
        if (known == nullptr && !is_gpu_package(name)) continue;
        Package& package = known != nullptr ? known->package : all.emplace_back().package;
        if (known == nullptr) {
            package.name = name;
            package.version = entry.substr(middle + 1, last - middle - 1);
        }
        package.build = entry.substr(last + 1, entry.size() - last - 6);
        if (package.cuda == 0 && !package.cpu_only) package.cuda = cuda_in(package.build);
        if (name == "cuda-version" || name == "cudatoolkit")
            package.cuda = nvidia::parse_cuda_version(package.version).value_or(0);
    }
    // CuPy's build string names no CUDA, but conda holds it to this package's.
    const auto* cuda = find_first(all, [](const Distribution& one) { return one.package.name == "cuda-version"; });
    for (auto& one : all) {
        if (cuda != nullptr && one.package.name == "cupy" && one.package.cuda == 0 && !one.package.build.empty())
            one.package.cuda = cuda->package.cuda;
    }
}

}  // namespace

bool is_gpu_package(std::string_view name) {
    constexpr auto starts =
        std::to_array<std::string_view>({"nvidia-", "cuda", "cudnn", "nccl", "libcublas", "libcufile", "libnvjitlink",
                                         "jax-cuda", "tensorrt", "flashinfer-"});
    constexpr auto names =
        std::to_array<std::string_view>({"torchvision", "torchaudio", "triton", "jax", "numba-cuda", "pytorch-cpu"});
    return !framework_of(name).empty() || holds(names, name) || cuda_in(name) != 0 || name.ends_with("-gpu") ||
           std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

std::vector<Distribution> find_distributions(const FileTree& tree, const PythonSite& site) {
    std::vector<Distribution> all;
    for (const auto& folder : site.folders) add_wheels(tree, folder, all);
    add_conda_packages(tree, site.prefix, all);
    return all;
}

}  // namespace cuwhy

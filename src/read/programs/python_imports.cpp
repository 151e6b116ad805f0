#include "read/programs/python_imports.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"
#include "read/programs/extensions.hpp"
#include "read/programs/installer.hpp"

namespace cuwhy {
namespace {

/// The starts of the files that a package cannot use a GPU without. All its others count as optional plugins.
Strings needed_files(const Package& package) {
    const std::string name(without_cuda_suffix(package.name));
    if (name == "torch") return {"torch/_C.", "torch/lib/libtorch_cuda.so"};
    if (name == "cupy") return {"cupy/_core/core.", "cupy_backends/cuda/api/runtime."};
    if (name == "onnxruntime-gpu") return {"onnxruntime/capi/libonnxruntime_providers_cuda.so"};
    if (name.starts_with("jax-cuda") && name.ends_with("-pjrt")) return {"jax_plugins/"};
    if (framework_of(name) == "TensorFlow")
        return {"tensorflow/libtensorflow_framework.so", "tensorflow/libtensorflow_cc.so"};
    if (framework_of(name) == "RAPIDS" && name.starts_with("lib")) return {formatted("{0}/lib64/{0}.so", name)};
    return {};
}

/// What it opens by name once it runs, and cannot use the GPU without.
Strings opened_later(const Package& package) {
    const int major = nvidia::cuda_major(package.cuda);
    if (framework_of(package.name) == "CuPy" && major >= 11)
        return {major == 11 ? "libnvrtc.so.11.2" : formatted("libnvrtc.so.{}", major)};
    const bool is_jax = package.name.starts_with("jax-cuda");
    if (major < 11 || (!is_jax && framework_of(package.name) != "TensorFlow")) return {};
    Strings names{formatted("libcudart.so.{}{}", major, std::string_view(major == 11 ? ".0" : "")),
                  formatted("libcublas.so.{}", major)};
    // JAX asks each for its version as it starts.
    if (is_jax && major >= 12) append(names, {formatted("libcupti.so.{}", major), "libcusparse.so.12"});
    if (package.cudnn != 0) names.push_back(formatted("libcudnn.so.{}", package.cudnn));
    return names;
}

Strings users_of(const std::vector<Distribution>& distributions, std::string_view name) {
    Strings users;
    for (const auto& one : distributions) {
        if (!requirement_on(one.requirements, name).empty()) users.push_back(one.package.name);
    }
    return users;
}

class Importer {
public:
    Importer(const Survey& survey, const PythonSite& site, const OwnLibraries& own)
        : survey_(&survey),
          own_(&own),
          is_whole_(!site.interpreter.empty()),
          // Packages find their neighbours' libraries in many ways of their own, so one that is there counts as found.
          map_(survey.images, survey.search,
               [&own](const std::string& name) {
                   const auto found = own.find(name);
                   return found != own.end() ? std::optional(found->second.path) : std::nullopt;
               }),
          checker_(map_, own) {
        if (is_whole_) std::ignore = map_.start_program(site.interpreter);
        bare_ = map_.objects().size();
    }

    /// Leaves it loaded, for its extensions.
    void import_torch(const Distribution& torch);
    void drop_torch() { map_.unload_after(bare_); }
    void import(const Distribution& distribution);
    /// Nothing if it has none, and else whether they are bound to one release of PyTorch.
    std::optional<bool> import_extensions(const Distribution& distribution);

private:
    std::vector<LinkProblem> load(const Distribution& distribution, const Strings& files);
    void import_bitsandbytes(const Distribution& distribution);
    void preload(const std::function<bool(const std::string&)>& wanted);
    void keep(std::vector<LinkProblem> problems, const std::string& package);
    [[nodiscard]] Strings files_needing(const Distribution& distribution, bool (*test)(std::string_view)) const;

    const Survey* survey_;
    const OwnLibraries* own_;
    bool is_whole_;
    elf::LinkMap map_;
    LinkChecker checker_;
    std::size_t bare_ = 0;
    const Package* torch_ = nullptr;
    bool has_torch_ = false;
};

Strings starting_with(const Distribution& distribution, const Strings& starts) {
    Strings files;
    for (const auto& start : starts) {
        const auto* file =
            find_first(distribution.libraries, [&](const std::string& path) { return path.starts_with(start); });
        if (file != nullptr) files.push_back(*file);
    }
    return files;
}

std::vector<LinkProblem> Importer::load(const Distribution& distribution, const Strings& files) {
    const std::size_t first = map_.objects().size();
    for (const auto& file : files) {
        const std::string path = join_path(distribution.folder, file);
        const auto object = map_.open({path, SearchRoute::package});
        if (!object) survey_->gaps.push_back({distribution.package.name, object.error().message});
    }
    return checker_.problems(first, true);
}

void Importer::keep(std::vector<LinkProblem> problems, const std::string& package) {
    for (auto& problem : problems) {
        // An unpacked wheel lacks what its installation would bring.
        if (!is_whole_ && problem.fault == LinkFault::missing) continue;
        problem.package = package;
        survey_->target.problems.push_back(std::move(problem));
    }
}

void Importer::preload(const std::function<bool(const std::string&)>& wanted) {
    // Those that others depend on come first, as they do in PyTorch's own list.
    for (const bool first_round : {true, false}) {
        for (const auto& [name, library] : *own_) {
            const bool is_basic = name.starts_with("libnvJitLink") || name.starts_with("libcublasLt");
            if (is_basic == first_round && contains(library.path, "/nvidia/") && nvidia::is_cuda_library(name) &&
                wanted(name))
                std::ignore = map_.open({library.path, SearchRoute::package});
        }
    }
}

/// PyTorch loads libtorch_global_deps.so, and the wheels' own libraries if that fails. Later releases load some or all
/// of those in any case, which its __init__.py shows.
void Importer::import_torch(const Distribution& torch) {
    const std::string source = survey_->images.tree().text(join_path(torch.folder, "torch/__init__.py"));
    const Strings global = starting_with(torch, {"torch/lib/libtorch_global_deps.so"});
    const auto is_main = [](const std::string& name) {
        return !contains(name, "_") || name.starts_with("libnvshmem_host");
    };
    if (std::ranges::any_of(load(torch, global), &LinkProblem::stops_loading) &&
        contains(source, "_preload_cuda_deps")) {
        drop_torch();
        preload(is_main);
        std::ignore = load(torch, global);
    } else if (contains(source, "/proc/self/maps")) {
        const bool loads_all = contains(source, "_preload_cuda_deps()");
        preload([&](const std::string& name) {
            return loads_all ? is_main(name) : name.starts_with("libnvJitLink") || name.starts_with("libnvrtc.");
        });
    }
    std::ignore = load(torch, starting_with(torch, needed_files(torch.package)));
    auto problems = checker_.problems(bare_, true);
    torch_ = &torch.package;
    has_torch_ = std::ranges::none_of(problems, &LinkProblem::stops_loading);
    keep(std::move(problems), torch.package.name);
    survey_->describe(map_, checker_, bare_, torch.package.name);
}

Strings Importer::files_needing(const Distribution& distribution, bool (*test)(std::string_view)) const {
    Strings files;
    for (const auto& file : distribution.libraries) {
        const auto image = survey_->images.open(join_path(distribution.folder, file));
        if (image && (std::ranges::any_of((*image)->file.needed(), test) ||
                      (!is_whole_ && (*image)->file.section(".nv_fatbin"))))
            files.push_back(file);
    }
    return files;
}

/// It has a library for each CUDA version, and opens the one for PyTorch's.
void Importer::import_bitsandbytes(const Distribution& distribution) {
    if (!has_torch_ || torch_->cuda == 0 || survey_->variables.has("BNB_CUDA_VERSION")) return;
    const std::string file = bitsandbytes_library(survey_->images.tree(), distribution, torch_->cuda);
    if (file.empty()) return;
    if (!holds(distribution.libraries, file)) {
        LinkProblem absent;
        absent.name = file_name(file);
        absent.needed_by = join_path(distribution.folder, "bitsandbytes/cextension.py");
        absent.chain = {file_name(absent.needed_by)};
        return keep({absent}, distribution.package.name);
    }
    const std::size_t first = map_.objects().size();
    keep(load(distribution, {file}), distribution.package.name);
    survey_->describe(map_, checker_, first, distribution.package.name);
    map_.unload_after(first);
}

std::optional<bool> Importer::import_extensions(const Distribution& distribution) {
    const std::string& name = distribution.package.name;
    if (name == "bitsandbytes" && is_whole_) {
        import_bitsandbytes(distribution);
        return false;
    }
    const Strings files = files_needing(distribution, is_torch_library);
    if (files.empty()) return std::nullopt;
    const bool binds = binds_one_torch(survey_->images, distribution, files);
    if (is_whole_ && !has_torch_) return binds;
    const std::size_t first = map_.objects().size();
    std::vector<Extension> extensions;
    for (const auto& file : files) {
        const Extension& one = extensions.emplace_back(Extension{file, load(distribution, {file})});
        if (one.loads() || !is_whole_) survey_->describe(map_, checker_, first, name);
        map_.unload_after(first);
    }
    const FileTree& tree = survey_->images.tree();
    mark_optional_code(tree, distribution, survey_->target.files);
    auto [needed, optional] = weigh_failures(tree, distribution, extensions, torch_);
    keep(std::move(needed), name);
    for (auto& problem : is_whole_ ? optional : std::vector<LinkProblem>{}) {
        problem.package = name;
        survey_->target.python->optional_problems->push_back(std::move(problem));
    }
    return binds;
}

void Importer::import(const Distribution& distribution) {
    const Package& package = distribution.package;
    const Strings files = starting_with(distribution, needed_files(package));
    const auto is_lost = [&](const std::string& file) { return package.lost && holds(*package.lost, file); };
    if (files.empty() || package.cpu_only || std::ranges::any_of(files, is_lost)) return;
    std::ignore = load(distribution, files);
    // JAX opens these wheels' libraries by their paths, and leaves what they need to the loader.
    if (package.name.starts_with("jax-cuda"))
        preload([](const std::string& name) {
            return name.starts_with("libcusparse.") || name.starts_with("libcusolver.") ||
                   name.starts_with("libcufft.");
        });
    auto problems = checker_.problems(bare_, true);
    for (const auto& name : map_.objects().size() > bare_ ? opened_later(package) : Strings{}) {
        const elf::Object& caller = map_.objects()[bare_];
        const auto opened = map_.open_name(name, caller);
        // It may search a toolkit's folder by itself.
        const std::string home = survey_->variables.find("CUDA_PATH")
                                     .value_or(survey_->variables.find("CUDA_HOME").value_or("/usr/local/cuda"));
        if (opened.object == nullptr && !survey_->images.tree().exists(join_path(home, "lib64/" + name)))
            problems.push_back(checker_.absence(caller, opened));
    }
    keep(std::move(problems), package.name);
    survey_->describe(map_, checker_, bare_, package.name);
    map_.unload_after(bare_);
}

}  // namespace

OwnLibraries own_libraries(const FileTree& tree, const PythonSite& site,
                           const std::vector<Distribution>& distributions) {
    OwnLibraries own;
    const auto* torch = find_first(distributions, [](const Distribution& one) { return one.package.name == "torch"; });
    for (const auto& distribution : distributions) {
        const bool is_nvidias = distribution.package.name.starts_with("nvidia-");
        // cuSPARSE has one name under CUDA 12 and 13, and a change of PyTorch leaves both wheels.
        const bool is_torchs =
            is_nvidias && torch != nullptr && !requirement_on(torch->requirements, distribution.package.name).empty();
        for (const auto& library : distribution.libraries) {
            const auto& lost = distribution.package.lost;
            if (contains(library, "/stubs/") || (lost && holds(*lost, library)) ||
                nvidia::is_driver_library(file_name(library)))
                continue;
            if (is_torchs) own.erase(file_name(library));
            own.insert({file_name(library),
                        {join_path(distribution.folder, library), is_nvidias ? distribution.package.version : ""}});
        }
    }
    const std::string conda = join_path(site.prefix, "lib");
    for (const auto& name : tree.exists(join_path(site.prefix, "conda-meta")) ? tree.names(conda) : Strings{}) {
        if (nvidia::is_cuda_library(name) && contains(name, ".so")) own.insert({name, {join_path(conda, name), ""}});
    }
    return own;
}

void survey_python(const Survey& survey, const PythonSite& site) {
    const FileTree& tree = survey.images.tree();
    const auto distributions = find_distributions(tree, site);
    const OwnLibraries own = own_libraries(tree, site, distributions);
    Importer importer(survey, site, own);
    PythonEnvironment& environment = survey.target.python.emplace();
    environment.prefix = site.prefix;
    environment.interpreter = site.interpreter;
    environment.installer = find_installer(tree, site, distributions, survey.variables);
    environment.optional_problems.emplace();

    const auto* torch = find_first(distributions, [](const Distribution& one) { return one.package.name == "torch"; });
    if (torch != nullptr) importer.import_torch(*torch);
    std::vector<const Distribution*> independent;
    for (const auto& distribution : distributions) {
        const std::string& name = distribution.package.name;
        const bool stands_alone =
            name == "torch" || name.starts_with("nvidia-") || !needed_files(distribution.package).empty();
        const bool may_extend = !stands_alone && (torch != nullptr || site.interpreter.empty());
        Package package = distribution.package;
        if (may_extend) package.binds_torch = importer.import_extensions(distribution);
        if (stands_alone && name != "torch") independent.push_back(&distribution);
        if (package.binds_torch) package.required_by = users_of(distributions, name);
        // A plan must not take PyTorch out of the range that any package accepts.
        const bool limits_torch = requirement_on(package, "torch").find_first_of("<~") != std::string::npos ||
                                  contains(requirement_on(package, "torch"), "==");
        // With this variable, FlashInfer takes kernels of any version.
        if (name == "flashinfer-python" && !survey.variables.get("FLASHINFER_DISABLE_VERSION_CHECK").empty()) continue;
        if (package.binds_torch || limits_torch || is_gpu_package(name))
            environment.packages.push_back(std::move(package));
    }
    importer.drop_torch();
    for (const auto* distribution : independent) importer.import(*distribution);
    for (auto& package : environment.packages) {
        // ONNX Runtime says it only through the runtime that it links to.
        const auto* runtime = find_first(survey.target.files, [&](const ProgramFile& file) {
            return file.package == package.name && file.runtime != 0;
        });
        if (package.cuda == 0 && runtime != nullptr) package.cuda = runtime->runtime;
    }
    if (const auto cufile = own.find("libcufile.so.0"); cufile != own.end())
        environment.cufile_path = cufile->second.path;
    environment.has_nvvm = own.lower_bound("libnvvm.so") != own.lower_bound("libnvvm.sp");
}

}  // namespace cuwhy

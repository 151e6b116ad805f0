#include "analysis/packages/plan_commands.hpp"

#include "analysis/packages/fit.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/releases.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

class CommandWriter {
public:
    explicit CommandWriter(const PythonEnvironment& environment)
        : environment_(&environment), installer_(environment.installer.value_or(Installer{})) {}

    /// In a project the lock file changes too, or its next use would undo the repair.
    void install(const Strings& requirements) {
        if (installer_.tool == Tool::pixi) return add(pixi({"add", "--pypi"}), requirements);
        add(installer_.project.empty() ? pip("install") : Strings{"uv", "add", "--project", installer_.project},
            requirements);
    }

    void reinstall(const Strings& requirements, Strings options = {}) {
        if (installer_.tool == Tool::pixi) return add(pixi({"reinstall", "-e", own_name()}), names_in(requirements));
        options.insert(options.begin(), {"--force-reinstall", "--no-deps"});
        add(pip("install", std::move(options)), requirements);
    }

    void rebuild(const std::string& requirement, const std::vector<int>& archs) {
        reinstall({requirement},
                  {"--no-cache-dir", "--no-build-isolation", "--no-binary", std::string(required_name(requirement))});
        Strings list;
        for (const int arch : archs) list.push_back(formatted("{}.{}", arch / 10, arch % 10));
        if (!list.empty())
            commands_.back().insert(commands_.back().begin(), {"env", "TORCH_CUDA_ARCH_LIST=" + join(list, ";")});
    }

    /// It leaves them installed. A project that still asked for them might not resolve with their replacements.
    void drop_from_project(Strings names) {
        std::erase_if(names, [&](const std::string& name) { return !holds(installer_.declared, name); });
        add(installer_.tool == Tool::pixi ? pixi({"remove", "--pypi", "--no-install"})
                                          : Strings{"uv", "remove", "--no-sync", "--project", installer_.project},
            names);
    }

    void uninstall(const Strings& removed, const Strings& overwritten) {
        // pixi removes what its project no longer needs.
        if (installer_.tool == Tool::pixi) {
            if (!overwritten.empty()) commands_.push_back(pixi({"reinstall", "-e", own_name()}));
            return;
        }
        Strings names = removed;
        append(names, overwritten);
        add(pip("uninstall", installer_.tool == Tool::uv ? Strings{} : Strings{"-y"}), names);
    }

    /// `driver_cuda` is 0 where conda can ask the driver itself.
    void install_from_conda(Strings specifications, int oldest_cuda, int major, int driver_cuda) {
        if (specifications.empty()) return;
        specifications.push_back(
            formatted("cuda-version>={},<{}", nvidia::describe_cuda_version(oldest_cuda), major + 1));
        // It has no files, and only holds PyTorch to its CPU build.
        const bool is_held =
            holds(specifications, "pytorch=*=cuda*") && find_package(*environment_, "pytorch-cpu") != nullptr;
        Strings command;
        if (driver_cuda != 0) command = {"env", "CONDA_OVERRIDE_CUDA=" + nvidia::describe_cuda_version(driver_cuda)};
        if (installer_.tool == Tool::pixi) {
            if (holds(installer_.declared, "pytorch-cpu") && is_held)
                add(pixi({"remove", "--no-install"}), {"pytorch-cpu"});
            add(pixi({"workspace", "system-requirements", "add"}), {"cuda", std::to_string(major)});
            append(command, pixi({"add"}));
        } else {
            if (is_held) add(conda("remove", {"--force"}), {"pytorch-cpu"});
            append(command, conda("install", {"-c", "conda-forge"}));
        }
        add(std::move(command), specifications);
    }

    void reinstall_from_conda(const Strings& names) {
        add(installer_.tool == Tool::pixi ? pixi({"reinstall", "-e", own_name()})
                                          : conda("install", {"--force-reinstall"}),
            names);
    }

    CommandLines take() { return std::move(commands_); }

private:
    static Strings names_in(const Strings& requirements) {
        Strings names;
        for (const auto& one : requirements) names.emplace_back(required_name(one));
        return names;
    }

    [[nodiscard]] std::string own_name() const { return file_name(environment_->prefix); }

    [[nodiscard]] Strings pip(const std::string& verb, Strings options = {}) const {
        const std::string& python = environment_->interpreter;
        Strings command = python.empty() ? Strings{"pip", verb} : Strings{python, "-m", "pip", verb};
        if (installer_.tool == Tool::uv) command = {"uv", "pip", verb, "-p", environment_->prefix};
        append(command, std::move(options));
        return command;
    }

    [[nodiscard]] Strings conda(const std::string& verb, Strings options) const {
        const char* program = installer_.tool == Tool::mamba ? "mamba" : "conda";
        Strings command{installer_.tool == Tool::micromamba ? "micromamba" : program, verb, "-y", "-p",
                        environment_->prefix};
        append(command, std::move(options));
        return command;
    }

    [[nodiscard]] Strings pixi(Strings arguments) const {
        arguments.insert(arguments.begin(), "pixi");
        append(arguments, {"--manifest-path", installer_.project});
        return arguments;
    }

    void add(Strings command, const Strings& subjects) {
        if (subjects.empty()) return;
        append(command, subjects);
        commands_.push_back(std::move(command));
    }

    const PythonEnvironment* environment_;
    Installer installer_;
    CommandLines commands_;
};

/// Asked to build, these fetch their makers' wheel if there is one. That saves hours, but it may be the same wheel.
std::string_view variable_that_forces_a_build(std::string_view name) {
    if (name == "flash-attn") return "FLASH_ATTENTION_FORCE_BUILD";
    if (name == "mamba-ssm") return "MAMBA_FORCE_BUILD";
    return name == "causal-conv1d" ? "CAUSAL_CONV1D_FORCE_BUILD" : "";
}

std::string why_left(const PythonEnvironment& environment, const std::string& name) {
    for (const Package* package : {find_package(environment, name), find_package(environment, "torch")}) {
        if (package != nullptr && is_newer_than_known(package->name, package->version))
            return formatted(
                "{} {} is newer than this cuwhy's list of releases ({}), so what goes with it is not known",
                package->name, package->version, releases_date());
    }
    return formatted("no release of {} in this cuwhy's list ({}) fits this driver, GPU, Python and the other packages",
                     name, releases_date());
}

}  // namespace

CommandLines plan_commands(const Machine& machine, const PythonEnvironment& environment, const PackagePlan& plan) {
    CommandWriter writer(environment);
    // conda knows best which builds there are, so it gets the whole range that would work.
    const auto archs = gpu_archs(machine);
    const int oldest_cuda = std::max(11000, archs.empty() ? 0 : nvidia::first_cuda_for(archs.back()));
    writer.install_from_conda(plan.from_conda, oldest_cuda, plan.cuda_major,
                              machine.is_imagined() ? supported_cuda(machine).value_or(plan.cuda_major * 1000) : 0);
    writer.reinstall_from_conda(plan.again_from_conda);
    // The last install gives back the files that the removed packages shared with those that stay.
    Strings first = plan.installed;
    std::erase_if(first, [&](const std::string& one) { return holds(plan.reinstalled, one); });
    writer.drop_from_project(plan.removed);
    if (!plan.removed.empty()) writer.install(first);
    writer.reinstall(plan.reinstalled);
    writer.uninstall(plan.removed, plan.overwritten);
    writer.install(plan.installed);
    for (const auto& requirement : plan.rebuilt) writer.rebuild(requirement, gpu_archs(machine));
    return writer.take();
}

CommandLines restore_commands(const PythonEnvironment& environment, const PackagePlan& plan) {
    PythonEnvironment alone = environment;
    if (alone.installer) alone.installer->project.clear();
    CommandWriter writer(alone);
    writer.reinstall(plan.reinstalled);
    writer.uninstall(plan.removed, {});
    if (!plan.removed.empty()) writer.reinstall(plan.reinstalled);
    return writer.take();
}

std::string shell_line(const CommandLines& commands) {
    Strings lines;
    for (Strings command : commands) {
        for (auto& word : command) word = shell_quoted(word);
        lines.push_back(join(command, " "));
    }
    return join(lines, " && ");
}

Steps plan_steps(const Machine& machine, const PythonEnvironment& environment, const PackagePlan& plan) {
    Steps steps;
    if (const auto commands = plan_commands(machine, environment, plan); !commands.empty()) {
        steps = {
            plan.overwritten.empty()
                ? "change the environment's packages:"
                : "change the environment's packages; the last command puts back the files that old and new share:",
            step::run(shell_line(commands))};
    }
    for (const auto& caution : plan.cautions) steps.emplace_back(caution);
    for (const auto& requirement : plan.rebuilt) {
        const std::string_view name = required_name(requirement);
        if (const auto variable = variable_that_forces_a_build(name); !variable.empty())
            steps.emplace_back(formatted(
                "{} may fetch a ready-made wheel instead; if the error stays, export {}=TRUE and run that again", name,
                variable));
    }
    for (const auto& name : plan.left) {
        steps.emplace_back(formatted("{}; look for a build of {} in its makers' own index, or build it from source",
                                     why_left(environment, name), name));
    }
    if (steps.empty())
        steps.emplace_back(
            "install these packages together in a new environment, so that their versions are chosen together");
    return steps;
}

}  // namespace cuwhy

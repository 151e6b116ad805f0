#include "analysis/packages/plan.hpp"

#include "analysis/packages/fit.hpp"
#include "analysis/packages/package_conflicts.hpp"
#include "analysis/packages/torch_choice.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

constexpr int cost_of_swap = 100;
constexpr int cost_of_mixed_majors = 5'000;

void add_once(Strings& list, std::string item) {
    if (!holds(list, item)) list.push_back(std::move(item));
}

std::string same_version(const Package& package) {
    return package.name + "==" + release_of(package.version);
}

/// The plan in which all that changes is for one major version of CUDA.
class MajorPlanner {
public:
    MajorPlanner(PlanTarget target, const Repairs& repairs) : target_(std::move(target)), repairs_(&repairs) {
        plan_.cuda_major = target_.cuda_major;
    }

    PackagePlan plan() && {
        plan_torch();
        for (const auto& repair : *repairs_) {
            if (const Package* package = find(repair.package)) replace_for(repair, *package);
        }
        // What is replaced brings its own files and libraries.
        for (const auto& repair : *repairs_) {
            const Package* package = find(repair.package);
            if (package != nullptr && !holds(replaced_, package->name)) mend(repair, *package);
        }
        remove_stale_twins();
        remove_newer_toolkit();
        for (const auto& package : packages()) {
            if (stays_on_another_major(package)) plan_.cost += cost_of_mixed_majors;
        }
        return std::move(plan_);
    }

private:
    using Kind = Repair::Kind;

    [[nodiscard]] const std::vector<Package>& packages() const { return target_.environment->packages; }
    [[nodiscard]] const Package* find(std::string_view name) const { return find_package(*target_.environment, name); }
    [[nodiscard]] int major() const { return target_.cuda_major; }
    [[nodiscard]] bool is_of_major(const Package& package) const { return nvidia::cuda_major(package.cuda) == major(); }
    [[nodiscard]] bool stays_on_another_major(const Package& package) const {
        return package.cuda != 0 && !is_of_major(package) && !holds(replaced_, package.name) &&
               (!framework_of(package.name).empty() || is_jax_plugin(package.name));
    }
    [[nodiscard]] bool goes_with_torch(const Package& package) const {
        return find("torch") != nullptr && package.build.empty() &&
               (package.name == "torch" || is_torch_companion(package.name) || package.binds_torch ||
                !requirement_on(package, "torch").empty());
    }
    /// PyTorch brings the libraries, and pins them.
    [[nodiscard]] bool needs_own_libraries() const {
        const Package* torch = find("torch");
        return torch == nullptr || (!is_of_major(*torch) && !holds(replaced_, "torch"));
    }

    void leave(const Package& package) {
        add_once(plan_.left, package.name);
        plan_.cost += cost_of_no_repair;
    }

    void remove(const Package& package) {
        add_once(plan_.removed, package.name);
        add_once(replaced_, package.name);
    }

    void install_instead(const Package& old, const std::string& requirement) {
        const std::string name(required_name(requirement));
        add_once(replaced_, old.name);
        add_once(plan_.installed, requirement);
        plan_.cost += cost_of_swap;
        if (name == old.name) return;
        remove(old);
        add_once(plan_.overwritten, name);
        // Installing it would do nothing, and so not show that it can be had.
        if (const Package* there = find(name); there != nullptr && satisfies(there->version, requirement))
            add_once(plan_.reinstalled, same_version(*there));
    }

    [[nodiscard]] std::optional<WheelRelease> nearest(const std::string& name, const std::string& version) const {
        const auto releases = releases_of(name, target_.installer);
        const auto distance = [&](const WheelRelease& one) { return releases_between(releases, one.version, version); };
        std::optional<WheelRelease> best;
        for (const auto& release : releases) {
            if (nvidia::cuda_major(release.cuda) == major() && (!best || distance(release) <= distance(*best)))
                best = release;
        }
        return best;
    }

    void plan_torch() {
        Strings unfit;
        bool is_needed = false;
        for (const auto& repair : *repairs_) {
            const Package* package = find(repair.package);
            if (package == nullptr || !goes_with_torch(*package)) continue;
            if (repair.kind == Kind::refit) unfit.push_back(package->name);
            is_needed = is_needed || repair.kind == Kind::refit || repair.kind == Kind::match;
        }
        if (!is_needed || (holds(unfit, "torch") && !find("torch")->build.empty())) return;
        auto chosen = choose_torch(target_, unfit);
        if (!chosen) {
            plan_.cost += 100 * cost_of_no_repair;
            return leave(*find("torch"));
        }
        for (const auto& pin : chosen->installed) {
            const Package& package = *find(required_name(pin));
            if (pin != same_version(package) || holds(chosen->reinstalled, pin)) replaced_.push_back(package.name);
        }
        if (replaced_.empty()) chosen->installed.clear();
        append(replaced_, chosen->removed);
        plan_ = std::move(*chosen);
        plan_.cuda_major = major();
    }

    void replace_for(const Repair& repair, const Package& package) {
        if (holds(replaced_, package.name) || holds(plan_.left, package.name)) return;
        const bool is_replaceable = framework_of(package.name) == "CuPy" || package.name == "onnxruntime-gpu";
        if (repair.kind == Kind::keep_one) {
            keep_one(package);
        } else if (repair.kind == Kind::refit || repair.kind == Kind::match ||
                   (repair.kind == Kind::add && is_replaceable && package.cuda != 0 && !is_of_major(package))) {
            replace(package);
        }
    }

    void replace(const Package& package) {
        const std::string_view framework = framework_of(package.name);
        if (!package.build.empty()) return replace_from_conda(package);
        if (goes_with_torch(package)) return;
        if (framework == "CuPy") return replace_cupy(package);
        if (framework == "ONNX Runtime") return replace_onnxruntime(package);
        if (framework == "JAX" || package.name.starts_with("jax")) return replace_jax(package);
        if (framework == "RAPIDS" && major() >= 12) return replace_rapids(package);
        if (framework != "TensorFlow" || major() != 12 || is_of_major(package)) return leave(package);
        // 2.15 is its first release for CUDA 12.
        const bool is_recent = std::is_gteq(compare_versions(package.version, "2.15"));
        install_instead(package, "tensorflow[and-cuda]" + (is_recent ? "==" + release_of(package.version) : ">=2.15"));
    }

    void replace_from_conda(const Package& package) {
        add_once(replaced_, package.name);
        plan_.cost += cost_of_swap;
        if (package.name == "torch") {
            // Naming it replaces an earlier request for its CPU build.
            add_once(plan_.from_conda, "pytorch=*=cuda*");
        } else {
            const bool has_cpu_build = package.name == "jaxlib" || package.cpu_only;
            const std::string name(package.name == "onnxruntime-gpu" ? "onnxruntime"
                                                                     : without_cuda_suffix(package.name));
            add_once(plan_.from_conda, has_cpu_build ? name + "=*=*cuda*" : name);
        }
    }

    void replace_cupy(const Package& package) {
        const std::string name = formatted("cupy-cuda{}x", major());
        const Package* there = find(name);
        const auto release = nearest(name, package.version);
        if (there == &package || (there == nullptr && !release)) return leave(package);
        const std::string version = there != nullptr ? there->version : release->version;
        if (there != nullptr) return install_instead(package, same_version(*there));
        const bool has_extra = std::is_gteq(compare_versions(version, "14"));
        const std::string_view extra = needs_own_libraries() && has_extra ? "[ctk]" : "";
        install_instead(package, formatted("{}{}=={}", name, extra, version));
        if (needs_own_libraries() && !has_extra)
            add_once(plan_.installed, major() < 13 ? formatted("nvidia-cuda-nvrtc-cu{}", major())
                                                   : formatted("nvidia-cuda-nvrtc=={}.*", major()));
    }

    void replace_onnxruntime(const Package& package) {
        const auto release = nearest("onnxruntime-gpu", package.version);
        if (!release || is_of_major(package)) return leave(package);
        const bool has_extras = needs_own_libraries() && std::is_gteq(compare_versions(release->version, "1.21"));
        install_instead(package, formatted("onnxruntime-gpu{}=={}", std::string_view(has_extras ? "[cuda,cudnn]" : ""),
                                           release->version));
    }

    void replace_jax(const Package& package) {
        const Package* jax = find("jax") != nullptr ? find("jax") : find("jaxlib");
        const std::string plugin = formatted("jax-cuda{}-plugin", major());
        std::string version = release_of((jax != nullptr ? *jax : package).version);
        const auto release = nearest(plugin, version);
        if (!release) return leave(package);
        if (!is_newer_than_known(plugin, version) && std::exchange(version, release->version) != version)
            plan_.cost += cost_of_swap;
        // Someone who has the plugin without the libraries' wheels uses the machine's.
        const auto is_another_cudnn = [&](const Package& one) {
            return one.name.starts_with("nvidia-cudnn-cu") && !is_of_major(one);
        };
        const bool is_local = find(plugin) != nullptr && find(formatted("nvidia-cudnn-cu{}", major())) == nullptr;
        if (is_local && std::ranges::any_of(packages(), is_another_cudnn)) plan_.cost += cost_of_swap;
        add_once(plan_.installed,
                 formatted("jax[cuda{}{}]=={}", major(), std::string_view(is_local ? "-local" : ""), version));
        for (const auto& other : packages()) {
            if (other.name != "jax" && other.name != "jaxlib" && !other.name.starts_with("jax-cuda")) continue;
            add_once(replaced_, other.name);
            if (!other.name.starts_with("jax-cuda") || is_of_major(other)) continue;
            remove(other);
            plan_.cost += cost_of_swap;
        }
    }

    /// Its parts are released together, under one version for each CUDA.
    void replace_rapids(const Package& package) {
        const auto is_part = [](const Package& one) {
            return one.name != without_cuda_suffix(one.name) && !one.name.starts_with("nvidia-") &&
                   !one.name.starts_with("cupy") && !one.name.starts_with("cutensor");
        };
        const bool stays =
            std::ranges::all_of(packages(), [&](const Package& one) { return !is_part(one) || is_of_major(one); });
        if (stays) return leave(package);
        for (const auto& part : packages()) {
            if (is_part(part) && !is_of_major(part))
                install_instead(part, formatted("{}-cu{}=={}", without_cuda_suffix(part.name), major(), part.version));
        }
        for (const auto& other : packages()) {
            if (framework_of(other.name) == "CuPy" && stays_on_another_major(other)) replace_cupy(other);
        }
    }

    void keep_one(const Package& package) {
        const std::string folder = shared_folder(package.name);
        const std::string gpu_build = folder == "onnxruntime" ? "onnxruntime-gpu" : folder;
        const bool has_cpu_twin = folder == "onnxruntime" || folder == "tensorflow";
        const Package* kept = find_first(packages(), [&](const Package& one) {
            return shared_folder(one.name) == folder && (has_cpu_twin ? one.name == gpu_build : is_of_major(one));
        });
        if (kept == nullptr) return framework_of(package.name).empty() ? leave(package) : replace(package);
        for (const auto& other : packages()) {
            if (shared_folder(other.name) != folder || &other == kept) continue;
            if (holds(replaced_, kept->name) || is_required_anew(*kept)) {
                remove(other);
                add_once(plan_.overwritten, kept->name);
            } else {
                install_instead(other, same_version(*kept));
            }
            for (const auto& user : packages()) {
                if (!stays_on_another_major(user) || requirement_on(user, other.name).empty()) continue;
                goes_with_torch(user) || holds(plan_.left, user.name) ? leave(user) : replace(user);
            }
        }
    }

    /// Whether a new or restored PyTorch will choose this wheel's version.
    [[nodiscard]] bool is_required_anew(const Package& wheel) const {
        const auto restores_torch = [](const Repair& one) {
            return one.kind == Kind::restore && one.package == "torch";
        };
        return wheel.name.starts_with("nvidia-") &&
               (holds(replaced_, "torch") || std::ranges::any_of(*repairs_, restores_torch));
    }

    void mend(const Repair& repair, const Package& package) {
        const bool is_condas = !package.build.empty();
        if (is_condas && (repair.kind == Kind::reinstall || repair.kind == Kind::restore))
            return add_once(plan_.again_from_conda, package.name == "torch" ? "pytorch" : package.name);
        // A new PyTorch may ask for another version of it, and otherwise the last install brings it back.
        if (repair.kind == Kind::reinstall && is_required_anew(package) && holds(replaced_, "torch"))
            return remove(package);
        if (repair.kind == Kind::reinstall) add_once(plan_.reinstalled, package.name + "==" + package.version);
        if (repair.kind == Kind::restore) add_once(plan_.installed, same_version(package));
        if (repair.kind == Kind::add) {
            // With an extra, it also asks for the package itself.
            if (repair.requirement.starts_with(package.name + "[")) std::erase(plan_.installed, same_version(package));
            add_once(plan_.installed, repair.requirement);
        }
        if (repair.kind == Kind::remove) remove(package);
        if (repair.kind == Kind::rebuild) add_once(plan_.rebuilt, same_version(package));
    }

    /// The new CUDA's cuDNN, NCCL and the like are installed over the old one's.
    void remove_stale_twins() {
        for (const auto& wheel : packages()) {
            if (!wheel.name.starts_with("nvidia-") || shared_folder(wheel.name).empty() || wheel.cuda == 0 ||
                is_of_major(wheel))
                continue;
            const auto uses_it = [&](const Package& one) { return !requirement_on(one, wheel.name).empty(); };
            const auto goes = [&](const Package& one) { return uses_it(one) && holds(replaced_, one.name); };
            const auto stays = [&](const Package& one) { return uses_it(one) && !holds(replaced_, one.name); };
            if (std::ranges::none_of(packages(), goes) || std::ranges::any_of(packages(), stays)) continue;
            remove(wheel);
            add_once(plan_.overwritten, formatted("{}-cu{}", without_cuda_suffix(wheel.name), major()));
        }
    }

    /// The libraries that came with a build for a newer CUDA would still be loaded by its replacement.
    void remove_newer_toolkit() {
        const auto goes_back = [&](const Package& one) {
            return nvidia::cuda_major(one.cuda) > major() && holds(replaced_, one.name);
        };
        const auto stays = [&](const Package& one) { return stays_on_another_major(one); };
        if (std::ranges::none_of(packages(), takes_newest_wheels) || std::ranges::none_of(packages(), goes_back) ||
            std::ranges::any_of(packages(), stays))
            return;
        for (const Package* wheel : toolkit_wheels_after(*target_.environment, major())) remove(*wheel);
    }

    PlanTarget target_;
    const Repairs* repairs_;
    Strings replaced_;
    PackagePlan plan_;
};

int newest_fitting_major(const Machine& machine) {
    int major = 0;
    for (const auto& release : releases_of("torch", {})) major = std::max(major, nvidia::cuda_major(release.cuda));
    if (const auto supported = supported_cuda(machine)) major = std::min(major, nvidia::cuda_major(*supported));
    for (const int arch : gpu_archs(machine))
        major = std::min(major, nvidia::last_cuda_major_for(arch).value_or(major));
    return major;
}

}  // namespace

PackagePlan plan_repairs(const Machine& machine, const PythonEnvironment& environment, const Repairs& repairs) {
    constexpr int oldest_major = 11;
    PlanTarget target{&environment, environment.installer.value_or(Installer{}), gpu_archs(machine),
                      newest_fitting_major(machine)};
    PackagePlan best = MajorPlanner(target, repairs).plan();
    const auto supports_gpus = [&] {
        return target.archs.empty() ||
               nvidia::cuda_major(nvidia::first_cuda_for(target.archs.back())) <= target.cuda_major;
    };
    while (--target.cuda_major >= oldest_major && supports_gpus()) {
        if (PackagePlan plan = MajorPlanner(target, repairs).plan(); plan.cost < best.cost) best = std::move(plan);
    }
    return best;
}

}  // namespace cuwhy

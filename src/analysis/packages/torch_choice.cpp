#include "analysis/packages/torch_choice.hpp"

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/packages.hpp"
#include "facts/requirements.hpp"
#include "nvidia/gpu_code.hpp"
#include "nvidia/versions.hpp"

namespace cuwhy {
namespace {

// People choose an application's version, then PyTorch's, and take whatever goes with those.
constexpr int cost_of_companion = 100;
constexpr int cost_of_torch = 250;
constexpr int cost_of_application = 600;
constexpr int cost_of_rebuild = 400;

bool default_wheel_suits(int cuda, const PlanTarget& target) {
    // From CUDA 12.8 on, they leave out the oldest GPUs that CUDA itself supports.
    const int oldest = cuda >= 12080 ? 75 : 50;
    return nvidia::cuda_major(cuda) == target.cuda_major && std::ranges::all_of(target.archs, [&](int arch) {
               return arch >= oldest && cuda >= nvidia::first_cuda_for(arch / 10 * 10);
           });
}

bool can_stay_with(const Package& package, const WheelRelease& torch) {
    if (!satisfies(torch.version, requirement_on(package, "torch"))) return false;
    if (!is_torch_companion(package.name) || torch.cuda == 0) return true;
    if (package.cpu_only || package.cuda == 0) return !package.cpu_only;
    // Those that are made for one release also refuse another minor version of CUDA.
    return package.pins.empty() ? nvidia::cuda_major(package.cuda) == nvidia::cuda_major(torch.cuda)
                                : package.cuda == torch.cuda;
}

bool is_released_for(const WheelRelease& release, const WheelRelease& torch) {
    const std::string wanted = requirement_on(release.requirements, "torch");
    // One that names no PyTorch is sure only of the one that it came out with.
    if (wanted.empty()) return release.version == torch.version && release.cuda == torch.cuda;
    if (!satisfies(torch.version, wanted)) return false;
    if (release.cuda == 0) return torch.cuda == 0 || !is_torch_companion(release.name);
    return contains(wanted, "==") ? release.cuda == torch.cuda
                                  : nvidia::cuda_major(release.cuda) == nvidia::cuda_major(torch.cuda);
}

class TorchPlanner {
public:
    TorchPlanner(const PlanTarget& target, const Strings& unfit, const Package& installed, WheelRelease torch)
        : target_(&target), unfit_(&unfit), installed_(&installed), torch_(std::move(torch)) {}

    PackagePlan plan() && {
        // Applications first, since they also pin torchvision and the like.
        for (const bool applications : {true, false}) {
            for (const auto& package : target_->environment->packages) {
                const bool is_application = !is_torch_companion(package.name) && package.name != "xformers";
                const bool is_tied =
                    !is_application || package.binds_torch || !requirement_on(package, "torch").empty();
                if (package.name != "torch" && is_tied && is_application == applications) place(package, applications);
            }
        }
        for (const Package* extension : staying_) settle(*extension);
        return std::move(plan_);
    }

private:
    /// An extension whose metadata accepts the new PyTorch, which may yet lack what it needs.
    void settle(const Package& extension) {
        const auto is_replaced = [&](const std::string& name) {
            return std::ranges::any_of(plan_.installed, [&](const auto& pin) { return required_name(pin) == name; });
        };
        const Strings users = extension.required_by.value_or(Strings{});
        const bool is_left_behind = !users.empty() && std::ranges::all_of(users, is_replaced) &&
                                    !is_torch_companion(extension.name) &&
                                    !holds(target_->installer.declared, extension.name);
        if (is_left_behind && std::is_lt(compare_versions(torch_.version, installed_->version))) {
            plan_.removed.push_back(extension.name);
            plan_.cautions.push_back(
                formatted("{} came with the present {} and may not load with an older PyTorch, "
                          "so it goes; the last command brings it back if it is still required",
                          extension.name, users.front()));
        } else if (extension.binds_torch.value_or(false)) {
            plan_.cost += cost_of_rebuild;
            plan_.cautions.push_back(
                formatted("{} may then have to be built again for the new PyTorch", extension.name));
        }
    }

    [[nodiscard]] bool is_wanted(const std::string& name, const std::string& version) const {
        return std::ranges::all_of(
            wanted_, [&](const std::string& one) { return required_name(one) != name || satisfies(version, one); });
    }

    void place(const Package& package, bool is_application) {
        const bool series_changes = series_of(torch_.version) != series_of(installed_->version);
        const bool is_unfit = holds(*unfit_, package.name);
        if (!is_unfit && can_stay_with(package, torch_) && is_wanted(package.name, package.version)) {
            append(wanted_, package.requirements.value_or(Strings{}));
            if (series_changes && package.binds_torch.has_value() && package.pins.empty()) staying_.push_back(&package);
            return;
        }
        const auto releases = releases_of(package.name, target_->installer);
        const WheelRelease* best = nullptr;
        const auto distance = [&](const WheelRelease& one) {
            return releases_between(releases, one.version, package.version);
        };
        for (const auto& release : releases) {
            if (release.version != package.version && is_released_for(release, torch_) &&
                is_wanted(package.name, release.version) && (best == nullptr || distance(release) <= distance(*best)))
                best = &release;
        }
        if (best == nullptr) {
            plan_.cost += cost_of_no_repair;
            plan_.left.push_back(package.name);
            return;
        }
        append(wanted_, best->requirements);
        plan_.installed.push_back(pin_in_place_of(package, best->version));
        plan_.cost += (is_application ? cost_of_application : cost_of_companion) + distance(*best);
    }

    const PlanTarget* target_;
    const Strings* unfit_;
    const Package* installed_;
    WheelRelease torch_;
    Strings wanted_;
    std::vector<const Package*> staying_;
    PackagePlan plan_;
};

}  // namespace

std::string pin_in_place_of(const Package& installed, std::string_view version) {
    const bool is_another_build = installed.version != version && release_of(installed.version) == version;
    return formatted("{}{}{}", installed.name, std::string_view(is_another_build ? "===" : "=="), version);
}

int releases_between(const std::vector<WheelRelease>& releases, std::string_view a, std::string_view b) {
    return static_cast<int>(std::ranges::count_if(releases, [&](const WheelRelease& one) {
        return compare_versions(one.version, a) != compare_versions(one.version, b);
    }));
}

std::optional<PackagePlan> choose_torch(const PlanTarget& target, const Strings& unfit) {
    const Package& torch = *find_package(*target.environment, "torch");
    // What goes with a release that the table lacks is not known, which is no reason to replace it.
    const bool must_stay =
        !holds(unfit, "torch") && (is_newer_than_known(torch.name, torch.version) || !torch.build.empty());
    std::optional<PackagePlan> best;
    if (!holds(unfit, "torch") && (torch.cuda == 0 || nvidia::cuda_major(torch.cuda) == target.cuda_major)) {
        best = TorchPlanner(target, unfit, torch, {torch.name, torch.version, torch.cuda, {}}).plan();
        // Named, so that the installer keeps it.
        best->installed.insert(best->installed.begin(), "torch==" + release_of(torch.version));
    }
    if (must_stay) return best;
    const auto releases = releases_of("torch", target.installer);
    for (const auto& release : releases) {
        const bool is_installed = release.version == torch.version && release.cuda == torch.cuda;
        if (is_installed || !default_wheel_suits(release.cuda, target)) continue;
        PackagePlan plan = TorchPlanner(target, unfit, torch, release).plan();
        plan.installed.insert(plan.installed.begin(), pin_in_place_of(torch, release.version));
        // Another index's build can have the very same version.
        if (release.version == torch.version) plan.reinstalled.push_back(plan.installed.front());
        plan.cost += cost_of_torch + releases_between(releases, release.version, torch.version);
        if (!best || plan.cost <= best->cost) best = std::move(plan);
    }
    return best;
}

}  // namespace cuwhy

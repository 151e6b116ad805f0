#include "collect/cgroup.hpp"

#include "base/text.hpp"

namespace cuwhy {
namespace {

bool is_sluid(std::string_view name) {
    return name.size() == 14 && name.front() == 's' &&
           name.find_first_not_of("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 1) == std::string_view::npos;
}

bool is_slurm_folder(std::string_view name) {
    return name == "slurm" || name.starts_with("slurm_") || name.ends_with("slurmstepd.scope");
}

}  // namespace

Membership read_membership(std::string_view cgroups) {
    Membership membership;
    for (const auto line : split(cgroups, '\n')) {
        bool under_slurm = false;
        for (const auto name : split(line, '/')) {
            if (under_slurm && membership.slurm_job.empty()) {
                if (name.starts_with("job_") && parse_number<unsigned>(name.substr(4)))
                    membership.slurm_job = name.substr(4);
                if (is_sluid(name)) membership.slurm_job = name;
            }
            under_slurm = under_slurm || is_slurm_folder(name);
        }
    }
    return membership;
}

}  // namespace cuwhy

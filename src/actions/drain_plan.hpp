#pragma once

#include <string>
#include <vector>

#include "actions/slurm.hpp"
#include "analysis/finding.hpp"
#include "facts/machine.hpp"

/// When a node is drained or resumed. Pure: this looks at facts and findings alone.
namespace cuwhy {

/// What `drain = true` stands for, and what a watching hook reports that it would have drained for.
CauseIds usual_drain_causes();
/// The findings of one look that speak for a drain.
Findings drain_grounds(const Diagnosis& diagnosis, const CauseIds& causes);
/// The first of the grounds that a second look showed again, about the same GPU; null if none.
const Finding* confirmed_ground(const Findings& first, const Findings& second);
/// The jobs whose orphans are behind this finding. While one runs, they are its own business.
Strings jobs_behind(const Machine& machine, const Finding& finding);

/// Short, and free of any text that a user chose.
std::string drain_reason(const Finding& finding);
/// With words that keep `may_resume` from undoing it, since a passive look cannot show such a fault gone.
std::string drain_reason_of_test(const Finding& finding);
/// Whether it has no job, and is not set aside or about to change.
bool is_idle(const NodeStatus& node);
/// Whether cuwhy gave the node its present reason.
bool is_own_drain(const NodeStatus& node);
/// False where a drain would replace the reason for which the node is out of service: resuming could then undo that.
bool may_drain(const NodeStatus& node);
/// Whether cuwhy alone keeps this node out, for a cause that this diagnosis no longer shows in any form.
bool may_resume(const NodeStatus& node, const Machine& machine, const Diagnosis& diagnosis);

}  // namespace cuwhy

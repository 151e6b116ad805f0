#pragma once

#include "actions/hook.hpp"

/// `cuwhy test` from Slurm's health check.
namespace cuwhy {

/// Tests the node if the settings ask for that, it is idle and its last test is old enough. Logs the outcome, and
/// drains as far as the settings allow.
void test_idle_node(const HookSettings& settings);

/// For the prolog: ends any such test, and waits until it has freed the GPUs.
void displace_idle_test();

}  // namespace cuwhy

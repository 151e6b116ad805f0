#pragma once

#include "diagnose/cause.hpp"

/// Each is defined in its family's folder.
namespace cuwhy::causes {

extern const Cause arch_unsupported;
extern const Cause buffer_overrun;
extern const Cause compat_unsupported;
extern const Cause container_capability_missing;
extern const Cause container_device_access_lost;
extern const Cause container_no_gpu;
extern const Cause container_toolkit_missing;
extern const Cause cpu_only_build;
extern const Cause crash_in_cuda_call;
extern const Cause cuda_error_unexplained;
extern const Cause device_assert;
extern const Cause device_ordinal_invalid;
extern const Cause device_permission_denied;
extern const Cause driver_duplicate_copies;
extern const Cause driver_library_missing;
extern const Cause driver_library_shadowed;
extern const Cause driver_not_loaded;
extern const Cause driver_stub_loaded;
extern const Cause driver_too_old;
extern const Cause driver_unresponsive;
extern const Cause driver_version_mismatch;
extern const Cause ecc_uncorrectable;
extern const Cause extension_abi_mismatch;
extern const Cause fabric_manager_not_ready;
extern const Cause fork_after_init;
extern const Cause gds_abort;
extern const Cause gpu_exclusive_busy;
extern const Cause gpu_fallen_off_bus;
extern const Cause gpu_memory_leaked;
extern const Cause gpu_memory_orphaned;
extern const Cause gpu_reset_required;
extern const Cause gpu_throttled;
extern const Cause gpu_trespass;
extern const Cause gpu_wrong_results;
extern const Cause gsp_timeout;
extern const Cause harmless_message;
extern const Cause host_compiler_unsupported;
extern const Cause host_oom_killed;
extern const Cause illegal_memory_access;
extern const Cause infiniband_unavailable;
extern const Cause inforom_corrupt;
extern const Cause jit_required;
extern const Cause k8s_gpu_unschedulable;
extern const Cause kernel_module_wrong_flavor;
extern const Cause launch_config_invalid;
extern const Cause launch_timeout;
extern const Cause library_missing;
extern const Cause library_version_conflict;
extern const Cause memlock_limit;
extern const Cause mig_no_instance;
extern const Cause mps_unavailable;
extern const Cause nccl_duplicate_gpu;
extern const Cause nccl_network_unreachable;
extern const Cause nccl_slow_rank;
extern const Cause no_gpu;
extern const Cause nvlink_error;
extern const Cause oom_fragmentation;
extern const Cause oom_other_process;
extern const Cause oom_own_process;
extern const Cause p2p_blocked;
extern const Cause pcie_degraded;
extern const Cause ptx_too_new;
extern const Cause rank_failed_first;
extern const Cause rank_stalled;
extern const Cause row_remap_failure;
extern const Cause shm_too_small;
extern const Cause slurm_gpu_not_allocated;
extern const Cause stale_handle;
extern const Cause stream_capture_violation;
extern const Cause toolkit_mismatch;
extern const Cause toolkit_missing;
extern const Cause toolkit_too_old;
extern const Cause uvm_unavailable;
extern const Cause visible_devices_empty;
extern const Cause visible_devices_invalid;
extern const Cause xid_logged;

}  // namespace cuwhy::causes

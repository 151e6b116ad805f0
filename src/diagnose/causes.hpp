#pragma once

#include "diagnose/cause.hpp"

/// Each is defined in the file of its name, in its family's folder.
namespace cuwhy::causes {

extern const Cause compat_unsupported;
extern const Cause container_capability_missing;
extern const Cause container_device_access_lost;
extern const Cause container_no_gpu;
extern const Cause container_toolkit_missing;
extern const Cause crash_in_cuda_call;
extern const Cause cuda_error_unexplained;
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
extern const Cause fabric_manager_not_ready;
extern const Cause gds_abort;
extern const Cause gpu_exclusive_busy;
extern const Cause gpu_memory_leaked;
extern const Cause gpu_memory_orphaned;
extern const Cause gpu_trespass;
extern const Cause gpu_wrong_results;
extern const Cause host_oom_killed;
extern const Cause k8s_gpu_unschedulable;
extern const Cause kernel_module_wrong_flavor;
extern const Cause memlock_limit;
extern const Cause mig_no_instance;
extern const Cause mps_unavailable;
extern const Cause no_gpu;
extern const Cause shm_too_small;
extern const Cause slurm_gpu_not_allocated;
extern const Cause uvm_unavailable;
extern const Cause visible_devices_empty;
extern const Cause visible_devices_invalid;

}  // namespace cuwhy::causes

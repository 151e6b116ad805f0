#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "facts/layout_health.hpp"
#include "facts/layout_programs.hpp"
#include "facts/machine.hpp"

/// The names under which facts are stored. They are the snapshot format, and do not follow renames in the code.
///
/// A released name keeps its meaning. A field added later must be a Fact or an optional, which may be absent from a
/// file; any other change needs a new format version and a migration.
namespace cuwhy {

template <typename Enum>
using StoredName = std::pair<Enum, std::string_view>;

constexpr auto stored_names(Platform /*type*/) {
    using enum Platform;
    return std::to_array<StoredName<Platform>>({{unknown, "unknown"},
                                                {bare_metal, "bare-metal"},
                                                {virtual_machine, "vm"},
                                                {wsl2, "wsl2"},
                                                {gvisor, "gvisor"}});
}

constexpr auto stored_names(ContainerRuntime /*type*/) {
    using enum ContainerRuntime;
    return std::to_array<StoredName<ContainerRuntime>>({{none, "none"},
                                                        {docker, "docker"},
                                                        {podman, "podman"},
                                                        {kubernetes, "kubernetes"},
                                                        {apptainer, "apptainer"},
                                                        {enroot, "enroot"},
                                                        {shifter, "shifter"},
                                                        {other, "other"}});
}

constexpr auto stored_names(ModuleFlavor /*type*/) {
    using enum ModuleFlavor;
    return std::to_array<StoredName<ModuleFlavor>>(
        {{unknown, "unknown"}, {proprietary, "proprietary"}, {open, "open"}});
}

constexpr auto stored_names(SearchRoute /*type*/) {
    using enum SearchRoute;
    return std::to_array<StoredName<SearchRoute>>({{preload, "LD_PRELOAD"},
                                                   {library_path, "LD_LIBRARY_PATH"},
                                                   {cache, "ld.so.cache"},
                                                   {default_folder, "default"},
                                                   {off_path, "off-path"},
                                                   {rpath, "RPATH"},
                                                   {runpath, "RUNPATH"},
                                                   {direct, "direct"},
                                                   {package, "package"}});
}

constexpr auto stored_names(LibraryKind /*type*/) {
    using enum LibraryKind;
    return std::to_array<StoredName<LibraryKind>>({{real, "real"},
                                                   {stub, "stub"},
                                                   {empty, "empty"},
                                                   {damaged, "damaged"},
                                                   {foreign, "foreign"},
                                                   {broken_link, "broken-link"},
                                                   {unreadable, "unreadable"}});
}

constexpr auto stored_names(Ending /*type*/) {
    using enum Ending;
    return std::to_array<StoredName<Ending>>({{finished, "finished"},
                                              {not_started, "not-started"},
                                              {exited, "exited"},
                                              {signalled, "signalled"},
                                              {hung, "hung"}});
}

constexpr auto stored_names(ComputeMode /*type*/) {
    using enum ComputeMode;
    return std::to_array<StoredName<ComputeMode>>(
        {{unknown, "unknown"}, {shared, "default"}, {exclusive, "exclusive"}, {prohibited, "prohibited"}});
}

void each_field(Visit& visit, auto& field) {
    field("time", visit.time);
    field("host", visit.host);
    field("user", visit.user);
    field("home", visit.home);
    field("as_root", visit.as_root);
    field("uid", visit.uid);
    field("masked", visit.masked);
    field("passive", visit.passive);
    field("root", visit.root);
    field("hook", visit.hook);
}

void each_field(Place& place, auto& field) {
    field("platform", place.platform);
    field("hypervisor", place.hypervisor);
    field("container", place.container);
    field("google_cloud", place.google_cloud);
    field("gke", place.gke);
    field("tegra", place.tegra);
    field("slurm_job", place.slurm_job);
    field("host_pid_namespace", place.host_pid_namespace);
    field("kernel_release", place.kernel_release);
    field("os_name", place.os_name);
    field("os_family", place.os_family);
}

void each_field(PciDevice& device, auto& field) {
    field("address", device.address);
    field("device_id", device.device_id);
    field("driver", device.driver);
}

void each_field(PciBus& bus, auto& field) {
    field("gpus", bus.gpus);
    field("nvswitches", bus.switches);
    field("nvswitch_bridges", bus.switch_bridges);
}

void each_field(KernelModule& module, auto& field) {
    field("loaded", module.loaded);
    field("version", module.version);
    field("flavor", module.flavor);
}

void each_field(Kernel& kernel, auto& field) {
    field("pci", kernel.pci);
    field("module", kernel.module);
    field("uvm_loaded", kernel.uvm_loaded);
    field("uvm_major", kernel.uvm_major);
    field("nvidia_modprobe", kernel.has_nvidia_modprobe);
    field("secure_boot", kernel.secure_boot);
    field("kernels_with_module", kernel.kernels_with_module);
    field("log", kernel.log);
}

void each_field(CompatSupport& compat, auto& field) {
    field("cuda", compat.cuda);
    field("branches", compat.branches);
}

void each_field(LibraryFile& file, auto& field) {
    field("path", file.path);
    field("real_path", file.real_path);
    field("via", file.route);
    field("kind", file.kind);
    field("link", file.is_link);
    field("identity", file.identity);
    field("fingerprint", file.fingerprint);
    field("version", file.version);
    field("compat", file.compat);
}

void each_field(LibraryLookup& lookup, auto& field) {
    field("name", lookup.name);
    field("files", lookup.files);
}

void each_field(RuntimeLibrary& runtime, auto& field) {
    field("path", runtime.path);
    field("via", runtime.route);
    field("cuda", runtime.cuda);
}

void each_field(Libraries& libraries, auto& field) {
    field("cuda", libraries.cuda);
    field("cuda_unversioned", libraries.cuda_plain);
    field("nvml", libraries.nvml);
    field("jit", libraries.jit);
    field("cufile", libraries.cufile);
    field("cuda_releases", libraries.cuda_releases);
    field("runtimes", libraries.runtimes);
}

void each_field(SharedMemory& shm, auto& field) {
    field("size_bytes", shm.size);
    field("free_bytes", shm.free);
}

void each_field(Limits& limits, auto& field) {
    field("shm", limits.shm);
    field("memlock_bytes", limits.memlock);
    field("infiniband", limits.has_infiniband);
    field("memory_limit_bytes", limits.memory_limit);
    field("oom_kills", limits.oom_kills);
}

void each_field(Services& services, auto& field) {
    field("container_engines", services.container_engines);
    field("container_toolkit", services.has_container_toolkit);
    field("kubelet_gpu_plugin", services.kubelet_has_gpu_plugin);
    field("mps_pipe", services.mps_pipe_exists);
}

void each_field(ProbeRun& run, auto& field) {
    field("ending", run.ending);
    field("step", run.step);
    field("status", run.status);
    field("seconds", run.seconds);
    field("seconds_in_step", run.seconds_in_step);
    field("output", run.output);
    field("gave_up_root", run.gave_up_root);
}

template <typename Report>
void each_field(Probed<Report>& probed, auto& field) {
    field("run", probed.run);
    field("report", probed.report);
}

void each_field(LoadedLibrary& library, auto& field) {
    field("path", library.path);
    field("error", library.error);
}

void each_field(FailedCall& failure, auto& field) {
    field("call", failure.call);
    field("code", failure.code);
}

void each_field(DeviceNode& node, auto& field) {
    field("path", node.path);
    field("character_device", node.is_device);
    field("major", node.major);
    field("minor", node.minor);
    field("mode", node.mode);
    field("gid", node.group);
    field("mode_allows", node.mode_allows);
    field("open_errno", node.open_error);
}

void each_field(ModuleGpu& gpu, auto& field) {
    field("pci", gpu.pci_address);
    field("model", gpu.model);
    field("uuid", gpu.uuid);
    field("minor", gpu.minor);
    field("vbios", gpu.vbios);
}

void each_field(DevicesReport& report, auto& field) {
    field("nodes", report.nodes);
    field("gpus", report.gpus);
}

void each_field(GpuMemory& memory, auto& field) {
    field("total_bytes", memory.total);
    field("free_bytes", memory.free);
    field("reserved_bytes", memory.reserved);
}

void each_field(MigInstance& instance, auto& field) {
    field("uuid", instance.uuid);
    field("name", instance.name);
    field("memory", instance.memory);
}

void each_field(NvmlGpu& gpu, auto& field) {
    field("index", gpu.index);
    field("error", gpu.error);
    field("name", gpu.name);
    field("uuid", gpu.uuid);
    field("pci", gpu.pci_address);
    field("minor", gpu.minor);
    field("memory", gpu.memory);
    field("compute_mode", gpu.compute_mode);
    field("mig", gpu.mig_enabled);
    field("mig_instances", gpu.mig_instances);
    field("fabric_pending", gpu.fabric_pending);
    field("fabric_status", gpu.fabric_status);
    field("processes", gpu.processes);
    field("memory_is_hosts", gpu.memory_is_hosts);
    field("capability", gpu.capability);
    field("fabric_health_mask", gpu.fabric_health_mask);
    field("fabric_health_summary", gpu.fabric_health_summary);
    field("unknown_values", gpu.unknown_values);
}

void each_field(NvmlReport& report, auto& field) {
    field("library", report.library);
    field("failure", report.failure);
    field("driver_version", report.driver_version);
    field("gpus", report.gpus);
    field("complete", report.complete);
    field("health", report.health);
}

void each_field(CudaDevice& device, auto& field) {
    field("ordinal", device.ordinal);
    field("name", device.name);
    field("uuid", device.uuid);
    field("pci", device.pci_address);
    field("capability", device.capability);
    field("memory_bytes", device.memory);
    field("compute_mode", device.compute_mode);
}

void each_field(KernelTrial& trial, auto& field) {
    field("ordinal", trial.ordinal);
    field("skipped_because", trial.skipped_because);
    field("failure", trial.failure);
    field("wrong_values", trial.wrong_values);
    field("passed", trial.passed);
}

void each_field(CudaReport& report, auto& field) {
    field("library", report.library);
    field("driver_cuda", report.driver_cuda);
    field("failure", report.failure);
    field("devices", report.devices);
    field("trial", report.trial);
}

void each_field(BothNamesReport& report, auto& field) {
    field("second_library", report.second_library);
    field("first_init", report.first_init);
    field("second_init", report.second_init);
}

void each_field(CufileReport& report, auto& field) {
    field("library", report.library);
    field("status", report.status);
}

void each_field(ListedProcess& listed, auto& field) {
    field("pid", listed.pid);
    field("bytes", listed.bytes);
    field("graphics", listed.graphics);
    field("instance", listed.instance);
}

void each_field(Membership& membership, auto& field) {
    field("slurm_job", membership.slurm_job);
    field("container", membership.container);
    field("runtime", membership.runtime);
    field("pod", membership.pod);
}

void each_field(JobClaim& claim, auto& field) {
    field("job", claim.job);
    field("uid", claim.uid);
    field("gpus", claim.gpus);
}

void each_field(NodeUse& use, auto& field) {
    field("minor", use.minor);
    field("open", use.open);
    field("mappings", use.mappings);
    field("family", use.family);
}

void each_field(Process& process, auto& field) {
    field("pid", process.pid);
    field("parent", process.parent);
    field("start_ticks", process.start_ticks);
    field("age_seconds", process.age_seconds);
    field("uid", process.uid);
    field("user", process.user);
    field("name", process.name);
    field("command", process.command);
    field("readable", process.readable);
    field("dead", process.dead);
    field("exiting", process.exiting);
    field("forked", process.forked);
    field("maps_uvm", process.maps_uvm);
    field("control_mappings", process.control_mappings);
    field("nodes", process.nodes);
    field("cgroup", process.cgroup);
    field("claim", process.claim);
}

void each_field(HoldersReport& report, auto& field) {
    field("processes", report.processes);
    field("unreadable", report.unreadable);
    field("blind_because", report.blind_because);
    field("complete", report.complete);
}

void each_field(GresCount& gres, auto& field) {
    field("type", gres.type);
    field("count", gres.count);
}

void each_field(SlurmNumbering& numbering, auto& field) {
    field("pci_order", numbering.pci_order);
    field("minors", numbering.minors);
    field("uncertain", numbering.uncertain);
    field("doubt", numbering.doubt);
    field("detection", numbering.detection);
    field("counts", numbering.counts);
    field("shared", numbering.shared);
}

void each_field(SkippedProbe& skipped, auto& field) {
    field("what", skipped.what);
    field("why", skipped.why);
}

void each_field(Probes& probes, auto& field) {
    field("devices", probes.devices);
    field("nvml", probes.nvml);
    field("health", probes.health);
    field("holders", probes.holders);
    field("still_releasing", probes.still_releasing);
    field("cuda", probes.cuda);
    field("other_gpus", probes.other_gpus);
    field("both_names", probes.both_names);
    field("cufile", probes.cufile);
    field("skipped", probes.skipped);
}

void each_field(Machine& machine, auto& field) {
    field("visit", machine.visit);
    field("place", machine.place);
    field("kernel", machine.kernel);
    field("health", machine.health);
    field("libraries", machine.libraries);
    field("environment", machine.variables.values);
    field("limits", machine.limits);
    field("services", machine.services);
    field("slurm_numbering", machine.slurm_numbering);
    field("probes", machine.probes);
    field("programs", machine.programs);
}

}  // namespace cuwhy

#pragma once

#include "base/clock.hpp"
#include "facts/active.hpp"
#include "read/active/calls.hpp"
#include "read/active/gpu.hpp"
#include "read/probes/bodies.hpp"

/// What the active test does in its children.
namespace cuwhy {

/// What to hand to dlopen. An empty name is not loaded.
struct TestLibraries {
    std::string cuda;
    std::string nvml;
    std::string nccl;
};

/// Runs whole rounds of every stage until `end`, and at least one.
void burn_gpu(Reporter<BurnReport>& reporter, const TestLibraries& libraries, const TestedGpu& gpu, Deadline end);

/// One link at a time, since GPUs share switches and the host's memory.
void try_links(Reporter<LinksReport>& reporter, const TestLibraries& libraries, const std::vector<TestedGpu>& gpus);

struct LinkEnd {
    TestGpu gpu;
    Region sent;
    Region received;
};
void try_all_reduce(Reporter<LinksReport>& reporter, const std::string& library, Calls cuda,
                    const std::vector<LinkEnd>& ends);

/// Hides the other GPUs where it can, which makes cuInit quicker. Gives the ordinals that these have then.
std::vector<int> show_only(const std::vector<TestedGpu>& gpus);

/// If the library cannot be loaded, every call fails.
template <typename Report>
Calls start_test_cuda(Reporter<Report>& reporter, const std::string& name) {
    prepare_cuda_variables();
    unsetenv("CUDA_LAUNCH_BLOCKING");
    Report& report = reporter.report();
    const VendorLibrary library(reporter, name, report.library, nvidia::cu::not_found);
    const Calls cuda(library.handle(), nvidia::cu::not_found, report.failure);
    reporter.step("starting CUDA");
    cuda(nvidia::cu::init, 0);
    return cuda;
}

template <typename Report>
Calls start_test_nvml(Reporter<Report>& reporter, const std::string& name) {
    void* handle = nullptr;
    if (LoadedLibrary outcome; !name.empty()) {
        VendorLibrary library(reporter, name, outcome, nvidia::nvml::function_not_found);
        if (library && library.call(nvidia::nvml::init) == nvidia::nvml::success) handle = library.handle();
    }
    return {handle, nvidia::nvml::function_not_found, reporter.report().failure};
}

}  // namespace cuwhy

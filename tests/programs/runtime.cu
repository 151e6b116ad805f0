// Faults and workloads through the CUDA runtime: `runtime NAME`. A workload prints its seconds for each line of input.
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <chrono>
#include <cstdio>
#include <string>

__global__ void store(long long* to) {
    *to = 1;
}

__global__ void insist(int index) {
    assert(index < 0);
}

__global__ void increment(float* values) {
    values[threadIdx.x] += 1;
}

__global__ void stencil(const float* from, float* to, int count) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at > 0 && at < count - 1) to[at] = (from[at - 1] + from[at] + from[at + 1]) / 3;
}

template <typename Value>
Value* allocate(std::size_t bytes) {
    Value* memory = nullptr;
    cudaMalloc(&memory, bytes);
    return memory;
}

template <typename Step>
int time_steps(int count, Step step) {
    step();
    cudaDeviceSynchronize();
    std::printf("ready %d\n", getpid());
    while (std::fflush(stdout) == 0 && std::getchar() != EOF) {
        const auto start = std::chrono::steady_clock::now();
        for (int left = count; left > 0; --left) step();
        if (const cudaError_t error = cudaDeviceSynchronize()) return error;
        std::printf("%f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    return 0;
}

int run_workload(const std::string& name, float* values) {
    constexpr int cells = 1 << 26;
    if (name == "stencil") {
        auto* from = allocate<float>(cells * sizeof(float));
        auto* to = allocate<float>(cells * sizeof(float));
        return time_steps(500, [&] { stencil<<<cells / 256, 256>>>(from, to, cells); });
    }
    for (int count = 0; name == "crowded-launches" && count < 10'000; ++count) allocate<char>(1024);
    return time_steps(100'000, [&] { increment<<<1, 1024>>>(values); });
}

int main(int /*argc*/, char** argv) {
    const std::string name = argv[1];
    auto* values = allocate<float>(4096);
    if (values == nullptr) return std::printf("error %d\n", cudaGetLastError());
    if (name == "stencil" || name.find("launches") != std::string::npos) return run_workload(name, values);

    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    increment<<<1, name == "wide" ? 2048 : name == "empty" ? 0 : 32>>>(values);
    if (name == "overrun") store<<<1, 1>>>(allocate<long long>(4));
    if (name == "illegal") store<<<1, 1>>>(nullptr);
    if (name == "assert") insist<<<1, 1>>>(1);
    if (name == "fork" && fork() == 0) _exit(allocate<char>(4) == nullptr ? 0 : 1);
    if (name == "fork") wait(nullptr);
    if (name == "reset" || name == "stale") {
        cudaDeviceReset();
        values = allocate<float>(4096);
    }
    if (name == "stale") cudaStreamSynchronize(stream);
    increment<<<1, 32>>>(values);
    cudaDeviceSynchronize();
}

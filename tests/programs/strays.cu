// Kernels that stray from their memory: `strays NAME [graph]`. A comment marks the line to blame for each.
#include <cstdio>
#include <string>

__global__ void shift(const float* from, float* to, int count, int by) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < count) to[at] = from[at + by];  // guilty: past before freed large
}

__global__ void scatter(float* to, int count, int at) {
    if (threadIdx.x < count) to[at + threadIdx.x] = 1;  // guilty: distant write
}

int main(int argc, char** argv) {
    const std::string name = argv[1];
    const int count = name == "large" ? 1 << 13 : 1000;
    float* from = nullptr;
    float* to = nullptr;
    cudaMalloc(&from, count * sizeof(float));  // guilty: allocation
    cudaMalloc(&to, count * sizeof(float));
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    const int blocks = (count + 255) / 256;
    shift<<<blocks, 256, 0, stream>>>(from, to, count, 0);
    scatter<<<1, 32, 0, stream>>>(to, 32, 0);
    if (name == "freed") cudaFree(from);  // guilty: free
    if (argc > 2) cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    const int by = name == "past" ? 1 : name == "before" ? -1 : name == "large" ? count / 2 : 0;
    if (name == "distant" || name == "write")
        scatter<<<1, 32, 0, stream>>>(from, 1, name == "write" ? count : count + 4096);  // guilty: scatter-launch
    scatter<<<1, 32, 0, stream>>>(to, 32, 0);
    shift<<<blocks, 256, 0, stream>>>(from, to, count, by);  // guilty: shift-launch
    if (argc > 2) {
        cudaGraph_t graph = nullptr;
        cudaGraphExec_t executable = nullptr;
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&executable, graph, 0);
        cudaGraphLaunch(executable, stream);
    }
    std::printf("%d\n", cudaStreamSynchronize(stream));
}

#include <array>

#include "logs/patterns/pattern.hpp"

namespace cuwhy::logs {
namespace {

using enum Weight;

constexpr auto table = std::to_array<Pattern>({
    // PyTorch.
    {shows, "cpu-only-build",
     "Torch not compiled with CUDA||not linked with support for cuda||without ATen_cuda library", "",
     "this PyTorch was built without CUDA"},
    {shows, "arch-unsupported", "is not compatible with the current PyTorch",
     R"(capability (sm_\d+) is not compatible)", "this PyTorch has no code for the GPU, which is $1"},
    {shows, "arch-unsupported",
     "PyTorch no longer supports this GPU||cuda capability supported by this version of PyTorch", "",
     "this PyTorch has no code for the GPU"},
    {clue, "no-driver",
     "Found no NVIDIA driver||CUDA driver library cannot be found||Could not find cuda drivers||CUDA"
     " driver not found||Could not find a suitable CUDA driver"},
    {clue, "torch-too-old", "driver on your system is too old", R"(too old(?: \(found version (\d+)\))?)"},
    {clue, "cuda-100",
     "No CUDA GPUs are available||No CUDA devices||no CUDA device||No visible GPU devices||no GPUs found"
     "||no compatible GPUs were discovered||No supported devices found for platform CUDA"},
    {clue, "cuda-999", "CUDA unknown error"},
    {clue, "cuda-3", "CUDA driver initialization failed"},
    {clue, "not-available",
     "torch.cuda.is_available() is False||CUDA is not available||Is CUDA available: False||CUDA"
     " available: False||CUDA unavailable",
     R"((?i)is_available\(\) is False|CUDA is not available|CUDA available: False|CUDA unavailable)"},
    {clue, "cpu-wheel", "CUDA used to build PyTorch: None||+cpu",
     R"(PyTorch: None|(?i:torch)\S{0,12} ?(?:version: )?=*\d[\d.]+\+cpu)"},
    {shows, "fork-after-init",
     "re-initialize CUDA in forked||CUDA initialized before forking||os.fork() is incompatible",
     "re-initialize CUDA in forked|initialized before forking",
     "CUDA is used in a forked child of a process that had already started it"},
    {shows, "device-assert", "] Assertion `||], thread: [", R"(thread: \[[\d,]+\] Assertion `(.{1,120}?)` failed)",
     "a kernel's own assertion failed: $1"},
    {shows, "device-ordinal-invalid",
     "Invalid device id||but torch.cuda.device_count() is||device >= 0 && device < num_gpus||Invalid CUDA"
     " '--device||Invalid CUDA 'device||But your machine only has||Invalid device_ordinal",
     "", "the program asks for a GPU past the last one that it can see"},
    {shows, "shm-too-small",
     "insufficient shared memory (shm)||out of shared memory||unable to write to file </torch_||unable to"
     " allocate shared memory(shm)",
     R"((?i)insufficient shared memory \(shm|workers are out of shared memory|unable to write to file)"
     R"( </torch_|shared memory\(shm\))",
     "the data loader's workers ran out of /dev/shm"},
    {suggests, "shm-too-small", "killed by signal: Bus error", "",
     "a data loader's worker died of a bus error, as it does when /dev/shm is full"},
    {suggests, "host-oom-killed", "killed by signal: Killed", "",
     "a data loader's worker was killed, most likely for lack of host memory"},
    {shows, "toolkit-mismatch",
     "mismatches the version that was used||does not match the version torch was compiled||compiled with"
     " a version of Cuda that does not match",
     "", "the CUDA toolkit is not of the version that PyTorch was built with"},
    {shows, "toolkit-missing",
     "CUDA_HOME environment variable is not set||CUDA_HOME does not exist||CUDA_HOME is not set", "",
     "building an extension needs the CUDA toolkit, and none was found"},
    {shows, "library-version-conflict", "compiled with different CUDA", "",
     "PyTorch and one of its companion packages were built for different CUDA versions"},
    {suggests, "extension-abi-mismatch",
     "operator torchvision::nms does not exist||Couldn't load custom C++ ops||load C++/CUDA extensions", "",
     "an extension was built for another PyTorch than the one installed"},
    {suggests, "stream-capture-violation", "during CUDA graph capture||CUDA graphs must be captured on a non-default",
     "(?i)(?:Cannot|not (?:allowed|permitted|supported)).{0,120}during CUDA graph capture|must be"
     " captured on a non-default",
     "the program does something that a CUDA graph capture does not allow"},
    row("runtime", "CUDA used to build PyTorch||torch.version.cuda",
        R"((?:build PyTorch|torch\.version\.cuda)\W{1,3}(\d+\.\d+))"),
    row("runtime", "+cu", R"(\d\+cu(1\d)(\d)\b)"),
    // The sums in an out-of-memory message, each apart, so that a wrapped one still adds up.
    {clue, "oom-request", "Tried to allocate", R"(Tried to allocate (?:more than )?([\d.]+ ?\w+))"},
    {clue, "oom-total", "total capac", R"((?|([\d.]+ \w*B) total capacity|total capaci?ty of ([\d.]+ \w*B)))"},
    {clue, "oom-free", "iB free||bytes free||is free", R"(([\d.]+ (?:\wiB|bytes)) (?:is )?free[.;])"},
    {clue, "oom-allocated", "already allocated||is allocated by PyTorch",
     R"(([\d.]+ (?:\wiB|bytes)) (?:already allocated|is allocated by PyTorch))"},
    {clue, "oom-reserved", "reserved in total", R"(([\d.]+ (?:\wiB|bytes)) reserved in total)"},
    {clue, "oom-cached", "but unallocated||iB cached)",
     R"(([\d.]+ (?:\wiB|bytes)) (?:is reserved by PyTorch but unallocated|cached\)))"},
    {clue, "oom-process", "this process has", R"(this process has ([\d.]+ \wiB) memory in use)"},
    {clue, "cuda-2",
     "Out of memory allocating||RESOURCE_EXHAUSTED||ResourceExhausted||OOM when allocating tensor||ran"
     " out of memory trying||Out of GPU memory||out_of_memory||Failed to allocate memory for requested"
     " buffer||unable to allocate CUDA||OutOfMemoryError",
     R"((?i)Out of memory allocating [\d,]+ bytes|RESOURCE_?EXHAUSTED.{0,60}(?:out of memory|allocate|OOM))"
     R"(|OOM when allocating tensor|GPU_\d+_bfc\) ran out|Out of GPU memory|bad_alloc: out_of_memory|memory)"
     R"( for requested buffer|unable to allocate CUDA\d|(?:torch|cuda)\.OutOfMemoryError:)"},
    // TensorFlow and JAX.
    {shows, "driver-version-mismatch", "does not match DSO version",
     R"(kernel version (\S+) does not match DSO version (\S+))", "the kernel module is $1, but libcuda is $2"},
    {clue, "smi-no-driver", "kernel driver does not appear to be running"},
    {clue, "no-driver", "cuInit", R"(cuInit.{0,60}(?:UNKNOWN ERROR \(303\)|error 303))"},
    row("driver", "kernel reported version is", R"(version is: (\d{3}\.\d+(?:\.\d+)?))"),
    {suggests, "cpu-only-build", "CUDA-enabled jaxlib is not installed", "",
     "JAX has no working CUDA plugin, so it runs on the CPU"},
    {shows, "toolkit-missing",
     "find libdevice directory||libdevice not found||libdevice is required by||Couldn't invoke ptxas"
     "||Failed to launch ptxas||get ptxas version||No PTX compilation provider||suitable version of ptxas"
     "||Missing libdevice file||libNVVM cannot be found",
     "", "the framework compiles kernels as it runs, and cannot find the toolkit's ptxas or libdevice"},
    {suggests, "arch-unsupported", "not built with CUDA kernel binaries compatible||minimum required Cuda capability",
     "", "this TensorFlow has no code for the GPU"},
    {suggests, "toolkit-too-old", "ptxas too old||ptxas does not support", "",
     "the ptxas that was found is older than the GPU"},
    // CuPy, Numba, Triton, bitsandbytes and Julia.
    {suggests, "library-version-conflict", "multiple CuPy packages are installed", "",
     "several CuPy packages are installed over each other"},
    {shows, "ptx-too-new", "Unsupported .version", R"(Unsupported \.version ([\d.]*\d); current version is '([\d.]+)')",
     "the code is PTX $1, and what must compile it knows only $2"},
    {suggests, "launch-config-invalid", "out of resource:", R"(out of resource: ([\w ]+), Required)",
     "a Triton kernel asks for more $1 than this GPU has"},
    {shows, "cpu-only-build",
     "compiled without GPU support||not compiled with GPU offload||not compiled with GPU support||not"
     " compiled with CUDA support||compiled without CUDA||No CUDA support||not built with CUDA support"
     "||GPU support not enabled||not compiled with CUDA enabled||GPU Tree Learner was not enabled||CUDA"
     " Tree Learner was not enabled",
     "", "this program or package was built without CUDA"},
    {clue, "minus-one", "Error -1 calling cu||UNKNOWN ERROR (-1)"},
    {clue, "cuda-100", "CUDA disabled by user||No CUDA-capable"},
    {suggests, "visible-devices-empty", "invalid literal for int()",
     R"((?:physical_device_id|device_ids?\b|gpu_ids|VISIBLE_DEVICES).{0,160}invalid literal for int\(\))"
     " with base 10: ''",
     "CUDA_VISIBLE_DEVICES is set but empty, and the program fails to parse it"},
    {suggests, "visible-devices-empty", "CUDA_VISIBLE_DEVICES is set to empty", "",
     "CUDA_VISIBLE_DEVICES is set but empty, which hides every GPU"},
    // vLLM, llama.cpp, ONNX Runtime, GROMACS and ffmpeg.
    {suggests, "oom-other-process", "Free memory on device", R"(\(([\d.]+)/([\d.]+) GiB\) on startup is less)",
     "only $1 of the GPU's $2 GiB was free before the program started"},
    {suggests, "oom-own-process",
     "No available memory for the cache blocks||that can be stored in KV cache||larger than the available"
     " KV cache",
     "", "the model leaves too little GPU memory for its cache"},
    {suggests, "arch-unsupported",
     "only supports Ampere GPUs||only supported on GPUs with compute capability||has no device code"
     " compatible with CUDA arch||is not supported for the current GPU. Minimum capability||too old to be"
     " supported by the triton||not in set of targeted GPU architectures||does not include support for"
     " the CUDA architecture",
     "", "the program has no code for this GPU"},
    {suggests, "device-ordinal-invalid",
     "exceeds the total number of available GPUs||larger than the number of available GPUs", "",
     "the program asks for more GPUs than it can see"},
    {suggests, "cpu-only-build", "is not in available provider names", "'CUDAExecutionProvider' is not in available",
     "the installed ONNX Runtime is the CPU package, or that one hides onnxruntime-gpu"},
    {suggests, "library-missing", "Failed to create CUDAExecutionProvider", "",
     "ONNX Runtime cannot load the CUDA and cuDNN versions that it was built for"},
    {shows, "driver-too-old", "not support the required nvenc API", "",
     "the driver is older than the NVENC API that this ffmpeg was built for"},
    // Crashes, and where they happened.
    {clue, "segfault", "Segmentation fault||SIGSEGV"},
    {clue, "in-driver-call", "safe_cuda_api_call||libcuda.so",
     R"(line \d+ in safe_cuda_api_call|#[0-4] .{0,100} (?:from|in|at) \S*libcuda\.so|\[ ?[0-4]\])"
     R"( \S*libcuda\.so[\d.]*\()"},
    {clue, "forks", "multiprocessing/||ForkProcess||ForkPoolWorker||DataLoader worker||billiard/||os.fork"},
});

}  // namespace

std::span<const Pattern> framework_patterns() {
    return table;
}

}  // namespace cuwhy::logs

#include <array>

#include "logs/patterns/pattern.hpp"

namespace cuwhy::logs {
namespace {

using enum Weight;

constexpr auto table = std::to_array<Pattern>({
    // The dynamic loader.
    {clue, "libcuda-missing", R"(libcuda.so||nvcuda.dll||"libcuda")",
     R"(libcuda\.so(?:\.1)?(?:: cannot open shared| => not found|'?,? (?:cannot be |was )?not found| cannot)"
     " found)|(?i:cannot|could not|failed to|unable to|couldn't) (?:load|open|find|dlopen)(?: dynamic"
     R"(| shared| CUDA driver)?(?: library)?:? ['"]?(?:libcuda\b|nvcuda\.dll))"},
    {clue, "nvml-missing", "libnvidia-ml.so", R"(libnvidia-ml\.so(?:\.1)?(?:: cannot open shared| => not found))"},
    {clue, "codec-missing",
     "libnvidia-encode||libnvcuvid||libnvoptix||libnvidia-opticalflow||libGLX_nvidia||libEGL_nvidia",
     R"((?|Cannot load (lib(?:nv|\w+_nv)[\w.-]+)|(lib(?:nvidia-(?:encode|opticalflow)|nvcuvid|nvoptix)"
     R"(|\w+_nvidia)\.so[\d.]*)(?:: cannot open shared| => not found)))"},
    {shows, "library-missing",
     "cannot open shared object||=> not found||Could not load library||Could not locate||is not found or"
     " cannot be loaded||Unable to load any of||not found in the system path",
     R"((?|(lib(?:cu(?!da\.)|nccl|nvrtc|nvJitLink|nvjpeg|npp|nvToolsExt|nvvm|nvinfer)"
     R"(|nvshmem)[\w+-]*\.so[\d.]*\d)(?:: cannot open shared| => not found| is not found or|\S* not found)"
     " in the system)|(?:Could not (?:load library|locate)|Library|Unable to load any of)"
     R"( \{?((?:lib)?(?:cudnn|cublas|cudart)[\w.]*\w)))",
     "$1 is not installed, or not on the loader's path"},
    {suggests, "library-missing", "cannot open shared object",
     R"((lib(?:cu(?!da\.)|nccl|nvrtc|nvJitLink|nvvm)[\w+-]*\.so): cannot open shared)",
     "$1 is not installed, or not on the loader's path"},
    {suggests, "library-missing",
     "Cannot dlopen some GPU libraries||failed to open libnvrtc-builtins||LoadLibrary failed with error"
     " 126||DynamicLibNotFoundError||CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED",
     "", "some of the CUDA libraries that the program needs are not on the loader's path"},
    {suggests, "driver-library-shadowed", "libcuda.so||libnvidia-ml.so",
     R"((lib(?:cuda|nvidia-ml)\.so[\d.]*)(?:: file too short|: invalid ELF header|: wrong ELF class| is)"
     " empty, not checked)",
     "an empty or foreign $1 is found in place of the driver's"},
    {shows, "driver-stub-loaded", "stubs/libcuda||stubs/libnvidia-ml",
     R"((?:lib(?:cuda|nvidia-ml)\.so\.1 (?:\(\S+\) )?=> |Mapped libcuda\.so paths:.{0,100}?|calling init: )"
     R"(|Loaded from )(\S*/stubs/lib(?:cuda|nvidia-ml)\.so))",
     "the toolkit's link-time stub is loaded in place of the driver"},
    {shows, "library-version-conflict", "undefined symbol||not defined in file",
     R"((?|undefined symbol: \w+, version (lib(?:cu|nv|nccl)[\w.]+\d)|version (lib(?:cu|nv)[\w.]+\d) not)"
     " defined in file)",
     "an older $1 is found ahead of the one that the program came with"},
    {suggests, "library-version-conflict", "undefined symbol",
     R"(undefined symbol: ((?:nccl|cudnn|cublas|cusparse|cupti|cuda|__nvJitLink)[A-Z]\w+)(?!\w|, version))",
     "a CUDA library too old to have $1 is found ahead of the one that the program came with"},
    {suggests, "library-version-conflict", "' not found (required by", R"(version .(lib(?:cu|nv)[\w.]+\d)' not found)",
     "the $1 that was found is of another release than the program needs"},
    {suggests, "driver-too-old", "undefined symbol", R"(undefined symbol: ((?:cu|nvml)[A-Z]\w+))",
     "the driver is too old to have $1"},
    {shows, "extension-abi-mismatch", "undefined symbol",
     R"(([\w.-]+\.so): undefined symbol: _Z\w{0,12}?(?:3c10|2at|5torch|6caffe2|10tensorflow|3tsl))",
     "$1 was built for another version of the framework than the one installed"},
    row("library-file", "libcuda.so",
        R"(([-l])[-r][-w][-xs][-rwxst]{6}[.+]? (\d+) \S+ (?:\S+ )?([\d.,]+[KMG]?) .{6,40}?)"
        R"( (\S*/)?(libcuda\.so[\d.]*)\*?(?: |$))"),
    row("device-file", "nvidiactl||nvidia-uvm||nvidia0",
        R"(\bc([-rwx]{9})[.+]? \d+ \S+ \S+ \d+, ?\d+ .{6,40}? (?:/dev/)?(nvidia[\w-]+)$)"),
    row("fuser-holder", "F...m||F....", R"((\d+) F\.\.\.m (\S+))"),
    row("runtime", "libcudart.so.", R"(libcudart\.so\.(\d+(?:\.\d+)?)\S* => /)"),
    // cuBLAS, cuDNN and the other toolkit libraries.
    {shows, "library-version-conflict",
     "cuDNN version incompatibility||Loaded runtime CuDNN library||CUDNN_STATUS_VERSION_MISMATCH"
     "||SUBLIBRARY_VERSION_MISMATCH",
     "", "the cuDNN that was loaded is not the one that the program was built with"},
    {suggests, "library-version-conflict", "library was not found||Outdated cu||which is older. The copy of",
     R"(The cu\w+ library was not found|Outdated cu\w+ installation|which is older\. The copy of)",
     "a CUDA library that the program came with is hidden by, or depends on, an older one"},
    {suggests, "arch-unsupported", "_STATUS_ARCH_MISMATCH||NOT_SUPPORTED_ARCH_MISMATCH", "",
     "the library has no code for this GPU"},
    {clue, "library-no-memory",
     "_STATUS_ALLOC_FAILED||CUFFT_ALLOC_FAILED||_STATUS_ALLOCATION_FAILED||DEVICE_ALLOCATION_FAILED"},
    {clue, "library-no-start",
     "_STATUS_NOT_INITIALIZED||CUDNN_STATUS_INTERNAL_ERROR||Failed to get convolution algorithm||DNN"
     " library initialization failed||Unable to find a valid cuDNN algorithm||unable to find an engine to"
     " execute||failed to create cublas handle"},
    {clue, "library-failure",
     "CUBLAS_STATUS_||CUDNN_STATUS_||CUSPARSE_STATUS_||CUSOLVER_STATUS_||CURAND_STATUS_||CUFFT_INTERNAL"
     "||CUFFT_EXEC",
     R"((?<![=!]= )\b(CU[A-Z]+_STATUS_(?!SUCCESS|NOT_INITIALIZED|ALLOC|ARCH_)[A-Z_]{6,})"
     "|CUFFT_(?:INTERNAL_ERROR|EXEC_FAILED))"},
});

}  // namespace

std::span<const Pattern> library_patterns() {
    return table;
}

}  // namespace cuwhy::logs

// Causes in packages and toolkits. The tables in logs/patterns name them.
#include "diagnose/causes.hpp"

namespace cuwhy {

constexpr Cause causes::library_version_conflict{
    .id = "library-version-conflict",
    .title = "A CUDA library of the wrong version is found first",
    .symptoms = "An undefined symbol in a CUDA library, or \"cuDNN version incompatibility\".",
    .explanation =
        "Wheels bring their own CUDA libraries, but a system toolkit or a loaded module on `LD_LIBRARY_PATH` comes "
        "before them.",
    .remedy =
        "Take the system's CUDA and cuDNN off `LD_LIBRARY_PATH`, or reinstall the packages together for one CUDA "
        "version.",
    .quiet_when = "The libraries differ and nothing fails.",
    .explains = "library-missing cpu-only-build",
    .usual_owner = Owner::user,
};

constexpr Cause causes::library_missing{
    .id = "library-missing",
    .title = "A CUDA library that the program needs is not found",
    .symptoms = "\"libcudart.so.12: cannot open shared object file\", or the same for cuBLAS, cuDNN and the rest.",
    .explanation =
        "The number after `.so` is a major version, and another will not do. The driver has none of these libraries.",
    .remedy =
        "Install that major version (its `nvidia-*` wheel, or the toolkit) and put it on `LD_LIBRARY_PATH`, or use a "
        "build for the version that you have.",
    .quiet_when = "The library is an optional one, such as TensorRT for TensorFlow or an NCCL plugin.",
    .explains = "cpu-only-build",
    .usual_owner = Owner::user,
};

constexpr Cause causes::cpu_only_build{
    .id = "cpu-only-build",
    .title = "The program was built without CUDA",
    .symptoms = "\"Torch not compiled with CUDA enabled\", or a silent fall back to the CPU.",
    .explanation = "Many packages come in a CPU and a CUDA build under one name.",
    .remedy =
        "Install the CUDA build: PyTorch from its CUDA index, `jax[cuda12]`, `onnxruntime-gpu` alone, llama.cpp with "
        "`-DGGML_CUDA=ON`.",
    .quiet_when = "The CUDA build is there, and a library that it needs is what is missing.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::extension_abi_mismatch{
    .id = "extension-abi-mismatch",
    .title = "An extension was built for another version of its framework",
    .symptoms = "An undefined symbol starting `_ZN3c10` or `_ZN2at` on import.",
    .explanation = "PyTorch's C++ interface changes with every release, and a cached wheel outlives an upgrade.",
    .remedy =
        "Install the extension's build for exactly this PyTorch, or rebuild it with `pip install --no-build-isolation "
        "--no-cache-dir --force-reinstall --no-deps`.",
    .quiet_when = "The symbol is a CUDA library's.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::arch_unsupported{
    .id = "arch-unsupported",
    .title = "The program has no code for this GPU",
    .symptoms = "Error 209, \"no kernel image is available for execution on the device\".",
    .explanation =
        "Machine code runs only on its own GPU generation, and the program has no PTX to compile instead. New GPUs "
        "need new builds, and new builds drop old GPUs.",
    .remedy =
        "Install a build that lists the GPU's architecture, or rebuild with it (`TORCH_CUDA_ARCH_LIST`, "
        "`CMAKE_CUDA_ARCHITECTURES`, `-arch=native`).",
    .quiet_when = "The program has PTX that the driver can compile.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::ptx_too_new{
    .id = "ptx-too-new",
    .title = "The program's PTX is newer than the driver",
    .symptoms = "Error 222, \"the provided PTX was compiled with an unsupported toolchain\".",
    .explanation =
        "A driver runs programs of a newer minor CUDA version only if they bring machine code: it cannot compile their "
        "PTX.",
    .remedy =
        "Update the driver, use a toolkit no newer than the CUDA version that `nvidia-smi` shows, or build machine "
        "code for this GPU.",
    .quiet_when = "The program has machine code for this GPU.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::toolkit_missing{
    .id = "toolkit-missing",
    .title = "The CUDA toolkit is needed and not found",
    .symptoms =
        "\"nvcc: command not found\", \"CUDA_HOME environment variable is not set\", or XLA's \"Can't find "
        "libdevice\".",
    .explanation = "The driver and the frameworks' wheels run programs but do not compile them.",
    .remedy =
        "Install the toolkit of the framework's CUDA version (in a container, a `devel` image) and set `CUDA_HOME`; "
        "for XLA, `XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR`.",
    .quiet_when = "Nothing needs compiling.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::toolkit_mismatch{
    .id = "toolkit-mismatch",
    .title = "The toolkit is not the version that the rest was built with",
    .symptoms = "\"The detected CUDA version mismatches the version that was used to compile PyTorch\".",
    .explanation =
        "An extension must be compiled with its framework's major CUDA version, and nvcc with its own headers.",
    .remedy = "Point `CUDA_HOME` and `PATH` at one toolkit, of the framework's version.",
    .quiet_when = "Only the minor version differs.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::toolkit_too_old{
    .id = "toolkit-too-old",
    .title = "The toolkit is older than the GPU or the code",
    .symptoms = "\"nvcc fatal: Unsupported gpu architecture\".",
    .explanation =
        "Each GPU generation needs a toolkit of its own time: 11.8 for Ada and Hopper, 12.8 for Blackwell. An old "
        "`/usr/bin/nvcc` often hides a newer one.",
    .remedy = "Install a newer toolkit and put it first on `PATH`.",
    .quiet_when = "The architecture is one that newer toolkits have dropped.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::host_compiler_unsupported{
    .id = "host-compiler-unsupported",
    .title = "nvcc does not accept this C++ compiler",
    .symptoms = "\"unsupported GNU version! gcc versions later than N are not supported\".",
    .explanation = "Each toolkit knows the compilers of its own time.",
    .remedy = "Give nvcc an older compiler (`-ccbin g++-12`, or `CUDAHOSTCXX`), or install a newer toolkit.",
    .quiet_when = "The compiler is within the toolkit's range.",
    .usual_owner = Owner::user,
};

}  // namespace cuwhy

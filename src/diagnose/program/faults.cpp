// Faults in programs. The rules in diagnose/run and the tables for logs name them.
#include "diagnose/causes.hpp"

namespace cuwhy {

constexpr Cause causes::buffer_overrun{
    .id = "buffer-overrun",
    .title = "A kernel reaches just past an allocation",
    .symptoms = "Wrong results, or a crash much later. `cuwhy run --guard` and compute-sanitizer show it.",
    .explanation = "A small overrun usually lands in mapped memory, and so raises no error.",
    .remedy = "Check that kernel's bounds test, and the element size used for the allocation.",
    .quiet_when = "The address is far from any allocation.",
    .explains = "illegal-memory-access",
    .usual_owner = Owner::user,
};

constexpr Cause causes::device_assert{
    .id = "device-assert",
    .title = "A kernel's own assertion failed",
    .symptoms = "Error 710, \"device-side assert triggered\", then cuBLAS or cuDNN errors.",
    .explanation =
        "Usually an index is out of range: a label not below the number of classes, or a token past the embedding "
        "table. Every later CUDA call in the process fails too.",
    .remedy =
        "Check the range of the indexes. Rerun with `CUDA_LAUNCH_BLOCKING=1`, or on the CPU, to get the right line.",
    .quiet_when = "No assertion failed.",
    .explains = "illegal-memory-access",
    .usual_owner = Owner::user,
};

constexpr Cause causes::launch_timeout{
    .id = "launch-timeout",
    .title = "A kernel ran past the watchdog's limit",
    .symptoms = "Error 702, \"the launch timed out and was terminated\", or Xid 8.",
    .explanation = "A GPU that drives a display stops kernels after a few seconds.",
    .remedy = "Split the work into shorter kernels, look for an endless loop, or use a GPU with no display.",
    .quiet_when = "The wait is NCCL's, not a kernel's.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::illegal_memory_access{
    .id = "illegal-memory-access",
    .title = "A kernel used a bad address",
    .symptoms = "Error 700, \"an illegal memory access was encountered\", or Xid 13 or 31.",
    .explanation =
        "The error surfaces in a later, innocent call, and then in every call. It is the program's fault unless "
        "unrelated programs meet it on one GPU.",
    .remedy = "Find the kernel with `cuwhy run --guard`, and the access with `compute-sanitizer`.",
    .quiet_when = "A hardware fault in the same log accounts for it.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::launch_config_invalid{
    .id = "launch-config-invalid",
    .title = "A kernel was launched with an impossible shape",
    .symptoms =
        "\"invalid configuration argument\", \"too many resources requested for launch\", or error 1 from a launch.",
    .explanation =
        "A block has 1 to 1024 threads, a grid's y and z go up to 65535, and registers and shared memory are limited. "
        "An empty or very large batch is the usual way there.",
    .remedy = "Skip empty inputs, split large batches, or use smaller blocks.",
    .quiet_when = "The launch is within the limits.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::stale_handle{
    .id = "stale-handle",
    .title = "A handle is used after its context was reset, or it was destroyed",
    .symptoms = "Error 400, \"invalid resource handle\", or 709, \"context is destroyed\".",
    .explanation =
        "Streams, events, kernels and memory belong to the context they were made in. One test's device reset ends "
        "them for all, and they are not valid on another GPU either.",
    .remedy = "Remove the reset or make the objects again after it, and select the right device before using them.",
    .quiet_when = "An earlier fault had already broken the context.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::fork_after_init{
    .id = "fork-after-init",
    .title = "CUDA is used in a child forked after it started",
    .symptoms = "\"Cannot re-initialize CUDA in forked subprocess\", or error 3 in a worker.",
    .explanation = "A forked child inherits the driver's state but not its threads, so CUDA refuses it.",
    .remedy =
        "Start workers with the `spawn` method, or fork before the first CUDA call, which may be "
        "`torch.cuda.is_available()`.",
    .quiet_when = "The children do not use CUDA.",
    .usual_owner = Owner::user,
};

constexpr Cause causes::stream_capture_violation{
    .id = "stream-capture-violation",
    .title = "A CUDA graph capture met a call that it does not allow",
    .symptoms =
        "Errors 900 to 908: \"operation not permitted when stream is capturing\", then \"operation failed due to a "
        "previous error during capture\".",
    .explanation = "While a stream is captured nothing may synchronise, copy to the host or use the default stream.",
    .remedy =
        "Move that call out of the captured part, or turn graphs off (vLLM's `--enforce-eager`, unset "
        "`GMX_CUDA_GRAPH`).",
    .quiet_when = "No capture is under way.",
    .usual_owner = Owner::user,
};

}  // namespace cuwhy

#include <Python.h>
#include <torch/version.h>

// It has another signature from PyTorch 2.10 on, as do many of the functions that a real extension calls.
namespace c10::cuda {
#if TORCH_VERSION_MINOR < 10
void c10_cuda_check_implementation(int, const char*, const char*, int, bool);
#else
void c10_cuda_check_implementation(int, const char*, const char*, unsigned, bool);
#endif
}  // namespace c10::cuda

PyMODINIT_FUNC PyInit__C() {
    c10::cuda::c10_cuda_check_implementation(0, "", "", 0, false);
    static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_C"};
    return PyModule_Create(&definition);
}

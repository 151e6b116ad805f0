#pragma once

#include <span>
#include <string>
#include <string_view>

namespace cuwhy::nvidia {

struct ErrorName {
    int code;
    std::string_view name;
};

std::span<const ErrorName> cuda_errors();

/// "304 (CUDA_ERROR_OPERATING_SYSTEM)", or the number alone if it is newer than the table.
std::string describe_cuda_error(int code);
std::string describe_nvml_error(int code);
bool is_nvml_error(int code);

struct RuntimeError {
    int code;
    std::string_view name;
    std::string_view message;
};

/// Since CUDA 10.1 the runtime shares the driver's numbers. A code may have several rows.
std::span<const RuntimeError> runtime_errors();
/// Today's number for what may be one from before CUDA 10.1.
int current_runtime_code(int code);

}  // namespace cuwhy::nvidia

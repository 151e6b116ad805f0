#pragma once

/// The text of each .ptx file in this folder, which the build puts into the program.
namespace cuwhy::kernels::ptx {

extern const char* const memory;
extern const char* const arithmetic;
extern const char* const tensor_sm70;
extern const char* const tensor_sm90;

}  // namespace cuwhy::kernels::ptx

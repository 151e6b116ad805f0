#pragma once

#include <array>

/// Byte offsets in CPython's private structures, in a 64-bit build with the GIL. Its public functions need the GIL, and
/// cannot be called from another process, so there is no other way to a stack.
namespace cuwhy::cpython {

constexpr int absent = -1;

/// The way from a thread to its frames and their code.
struct Layout {
    int first_minor;
    int last_minor;
    int thread_frame;
    int then_frame;  ///< a further step from the thread to its frame
    int frame_code;
    int frame_previous;
    int frame_instruction;
    int code_file;  ///< the function's name follows it
};

constexpr auto layouts = std::to_array<Layout>({
    {8, 10, 24, absent, 32, 24, absent, 104},
    {11, 11, 56, 8, 32, 48, 56, 112},
    {12, 12, 56, 0, 0, 8, 56, 112},
    {13, 15, 72, absent, 0, 8, 56, 112},
});
constexpr int object_type = 8;
constexpr int instructions_in_3_11 = 184;

}  // namespace cuwhy::cpython

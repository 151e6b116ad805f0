#pragma once

#include "base/python_layout.hpp"
#include "read/inspect/symbol_files.hpp"

namespace cuwhy::live {

/// CPython 3.8 to 3.14 in another process, read while it runs. A read can be torn, so nothing in it is trusted.
class PythonStacks {
public:
    struct Frame {
        std::size_t code = 0;
        std::uint64_t line = 0;
    };
    struct Stack {
        std::vector<Frame> frames;  ///< the innermost first
        std::uint64_t calls = 0;    ///< a hash of its functions
        /// A hash of its lines and variables, but for those of Python's own library, where timed waits come and go.
        std::uint64_t state = 0;
        std::uint64_t globals = 0;  ///< a hash of the variables of the script that it runs, which other threads can set
        std::optional<int> rank;
    };

    /// Nothing if the process has no interpreter, and a failure if it has one that cannot be read.
    static Result<std::optional<PythonStacks>> find(AddressSpace& space, SymbolFiles& files);

    /// By the thread's id in the process's own PID namespace.
    std::map<int, Stack> read();
    [[nodiscard]] LiveFrame describe(const Frame& frame) const;

    struct Offsets;

private:
    struct Code {
        std::string file;
        std::string function;
        std::string line_table;
        int first_line = 0;
        int variables = 0;
        int stack_size = 0;
        int rank_variable = cpython::absent;
        bool is_pythons = false;
        /// A library's timed wait makes new objects each time it wakes, so only its numbers show progress.
        bool is_packages = false;
    };

    PythonStacks(int pid, int minor);
    Stack read_thread(Address thread);
    std::optional<std::size_t> code_index(Address code);
    Code read_code(Address code);
    std::string text_of(Address object);
    std::uint64_t hash_variables(Address frame, const Code& code);
    std::uint64_t hash_globals(Address frame);
    std::uint64_t hash_value(Address object, bool only_numbers = false);

    Memory memory_;
    int minor_;
    cpython::Layout layout_;
    const Offsets* offsets_;
    Address first_interpreter_ = 0;  ///< where the pointer to it is
    int first_thread_ = 0;
    Address code_type_ = 0;
    Address integer_type_ = 0;
    Address float_type_ = 0;
    std::vector<Address> iterator_types_;
    std::vector<Code> codes_;
    std::map<std::array<Address, 4>, std::size_t> code_indexes_;
};

}  // namespace cuwhy::live

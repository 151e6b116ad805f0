cmake_minimum_required(VERSION 3.22)
project(cuwhy VERSION 0.1.0 LANGUAGES CXX)

option(CUWHY_TESTS "Build the unit tests, the fuzz targets and the simulated driver" OFF)
option(CUWHY_SIMULATOR "Build the simulated driver and its programs, which need no test library" OFF)
option(CUWHY_SANITIZE "Build with clang's AddressSanitizer, UndefinedBehaviorSanitizer and libFuzzer" OFF)
option(CUWHY_UNITY "Compile each layer as one unit. Turn it off for an editor that reads compile_commands.json" ON)
option(CUWHY_WERROR "Treat warnings as errors" OFF)
set(CUWHY_COLD_FLAGS -Og CACHE STRING "How a release optimises the code that runs once")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion $<$<BOOL:${CUWHY_WERROR}>:-Werror>)
# GCC 12 raises these falsely inside std::string and std::optional.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")
# It takes each file of a unit for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Fewer garbage collections in the compiler.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=524288>)
# Clang 19 raises this inside GCC 12's std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

find_package(Threads REQUIRED)

include(cmake/dependencies.cmake)
include(cmake/unity.cmake)
add_subdirectory(src)
include(cmake/install.cmake)
if(CUWHY_TESTS OR CUWHY_SIMULATOR)
    add_subdirectory(tests/sim)
    add_subdirectory(tests/programs)
    add_subdirectory(bench)
endif()
if(CUWHY_TESTS)
    add_subdirectory(tests/unit)
    add_subdirectory(tests/fuzz)
    add_subdirectory(tests/threads)
endif()

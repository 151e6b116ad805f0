# The compiler, glibc 2.17 and libraries that scripts/portable-toolchain fetches.
get_filename_component(checkout ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
set(toolchain ${checkout}/build/toolchain)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)

# Nothing of this machine's, which would need its newer glibc.
set(CMAKE_FIND_ROOT_PATH ${toolchain} ${toolchain}/x86_64-conda-linux-gnu/sysroot)
set(CMAKE_PREFIX_PATH ${toolchain})
foreach(kind INCLUDE LIBRARY PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# -fPIC even in programs: the 2.17 loader, run as a command, mishandles a PIE's copy relocations.
set(CMAKE_CXX_FLAGS_INIT "-fPIC -fstack-protector-strong -ffunction-sections -fdata-sections -ffile-prefix-map=${checkout}/=")
foreach(kind EXE MODULE SHARED)
    set(CMAKE_${kind}_LINKER_FLAGS_INIT "-specs=${toolchain}/specs-without-rpath -static-libstdc++ -static-libgcc \
-Wl,--exclude-libs,ALL,--as-needed,--gc-sections,-z,relro")
endforeach()

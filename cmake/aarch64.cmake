# Debian's cross compiler, with the archives that scripts/aarch64-libraries fetches.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
get_filename_component(CMAKE_LIBRARY_PATH ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64-libraries ABSOLUTE)

# These are only headers as we use them, but Debian files them under this machine's architecture.
file(GLOB native_packages /usr/lib/x86_64-linux-gnu/cmake)
list(APPEND CMAKE_PREFIX_PATH ${native_packages})

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tracer/hot_path.hpp"

/// The dynamic loader, past our own wrappers. None of this may be called with a lock held: a library's constructor
/// can call the driver while it holds the loader's.
namespace cuwhy::tracer {

using Dlsym = void* (*)(void*, const char*) noexcept;
using Dlopen = void* (*)(const char*, int) noexcept;

Dlsym real_dlsym() noexcept;
Dlopen real_dlopen() noexcept;
/// Another preloaded library's, if it wraps these too.
Dlsym next_dlsym() noexcept;
Dlopen next_dlopen() noexcept;

/// Held while we walk the list of loaded files. A child forked meanwhile would find the loader's lock taken for ever.
class LoaderWalk {
public:
    LoaderWalk();
    LoaderWalk(const LoaderWalk&) = delete;
    LoaderWalk& operator=(const LoaderWalk&) = delete;
    LoaderWalk(LoaderWalk&&) = delete;
    LoaderWalk& operator=(LoaderWalk&&) = delete;
    ~LoaderWalk();
};

/// The definition that comes after ours, or null.
void* next_symbol(const char* name);
/// From a file that is loaded already, or what it depends on; or null.
RARELY_CALLED void* symbol_in(const char* file, const char* name);

struct LoadedFile {
    std::string path;
    std::uintptr_t base = 0;
};

/// The file whose code is at `address`; its path is empty if there is none.
LoadedFile file_at(const void* address);
bool is_ours(const void* address);

inline std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

inline bool is_driver_file(std::string_view path) {
    return base_name(path).starts_with("libcuda.so");
}

}  // namespace cuwhy::tracer

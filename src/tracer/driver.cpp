#include "tracer/driver.hpp"

#include <atomic>

namespace cuwhy::tracer {
namespace {

/// Never freed, since the program keeps the hooks that point here.
std::atomic<const Driver*> newest;

}  // namespace

const Driver* driver_of(const void* function) {
    LoadedFile file = file_at(function);
    if (!is_driver_file(file.path)) return nullptr;
    for (const Driver* known = newest; known != nullptr; known = known->next) {
        if (known->file.base == file.base && known->file.path == file.path) return known;
    }
    auto* driver = new Driver{std::move(file)};
    driver->next = newest;
    while (!newest.compare_exchange_weak(driver->next, driver)) {
    }
    return driver;
}

}  // namespace cuwhy::tracer

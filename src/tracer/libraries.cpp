#include "tracer/libraries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "tracer/guard/python_hooks.hpp"
#include "tracer/guard/pytorch_allocator.hpp"
#include "tracer/process.hpp"
#include "tracer/python.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {
namespace {

/// What this thread last gave to dlopen. Our wrapper cannot see the result, so the next look at the loaded files does.
constinit thread_local Text<256> last_opened __attribute__((tls_model("initial-exec"))){};

pid_t first_pid;
std::atomic<bool> has_bound_deeply;

bool is_of_interest(std::string_view path) {
    const std::string_view name = base_name(path);
    return is_driver_file(name) || name.starts_with("libcudart") || name.starts_with("libcufile.so") ||
           name.starts_with("libcufile-");
}

struct Loaded {
    std::array<Text<512>, 8> libraries{};
    std::size_t count = 0;
    std::uint8_t frameworks = 0;
};

int look_at(dl_phdr_info* file, std::size_t /*size*/, void* data) {
    auto& loaded = *static_cast<Loaded*>(data);
    const std::string_view name = base_name(file->dlpi_name);
    if (is_of_interest(name) && loaded.count < loaded.libraries.size())
        loaded.libraries[loaded.count++].set(file->dlpi_name);
    for (std::size_t at = 0; at < frameworks.size(); ++at) {
        if (name.starts_with(frameworks[at].library)) loaded.frameworks |= static_cast<std::uint8_t>(1U << at);
    }
    return 0;
}

void add_note(Process& process, std::string_view name, bool loaded, const Place& place) {
    const std::lock_guard lock(process.mutex);
    const LibraryNote* request = nullptr;
    for (auto& note : process.record->libraries) {
        if (note.name.view() == name && (note.loaded != 0) == loaded) return;
        if (note.loaded == 0 && note.name.view() == last_opened.view()) request = &note;
        if (!note.name.view().empty()) continue;
        note.loaded = loaded ? 1 : 0;
        note.through.set(last_opened.view());
        if (loaded && request != nullptr) note.place = request->place;
        if (!loaded) write_place(note.place, place);
        note.name.set(name);
        ++process.record->activity.changes;
        return;
    }
}

/// Whatever happens, the program finds errno as it left it and meets no exception.
template <typename Function>
void transparently(Function function) noexcept {
    const int earlier_error = errno;
    try {
        if (session() != nullptr) function();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): out of memory, so the note is lost
    }
    errno = earlier_error;
}

__attribute__((constructor)) void at_start() {
    first_pid = getpid();
    note_loaded_libraries();
}

__attribute__((destructor)) void at_exit() {
    // In a forked child the loader's lock may be taken for ever, and in a signal handler ours may.
    if (getpid() == first_pid && !this_thread.in_driver) note_loaded_libraries();
}

}  // namespace

void note_loaded_libraries() noexcept {
    // In such a child the loader's lock may be held for ever, and the libraries are its parent's anyway.
    if (forked_after_start()) return;
    transparently([] {
        Loaded loaded{};
        if (const LoaderWalk walk; dl_iterate_phdr(look_at, &loaded) != 0) return;
        Process* process = loaded.count > 0 ? this_process() : nullptr;
        if (process == nullptr) return;
        std::atomic_ref(process->record->frameworks_loaded) |= loaded.frameworks;
        if ((loaded.frameworks & pytorch_bit) != 0 && process->guard != nullptr) guard_pytorch_allocator(*process);
        if (has_bound_deeply) std::atomic_ref(process->record->bound_deeply) = 1;
        for (std::size_t at = 0; at < loaded.count; ++at) add_note(*process, loaded.libraries[at].view(), true, {});
    });
}

void note_wanted_library(const char* name, int flags) noexcept {
    if ((flags & RTLD_DEEPBIND) != 0) has_bound_deeply = true;
    note_loaded_libraries();
    last_opened.set(name);
    transparently([&] { guard_python_package(name); });
    if (!is_of_interest(name)) return;
    transparently([&] {
        Process* process = this_process();
        if (process == nullptr) return;
        python::find_interpreter();
        if (const std::unique_lock lock(process->mutex); lock) process->note_environment();
        add_note(*process, name, false, process->places.here_if_cheap());
    });
}

}  // namespace cuwhy::tracer

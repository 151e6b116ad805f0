#include "tracer/fence/core_dump.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tracer/guard/guard.hpp"
#include "tracer/session.hpp"

namespace cuwhy::tracer {

void CoreDump::arm(Process& process, const Driver& driver) {
    // A user who asks for core dumps gets them.
    if (std::getenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION") != nullptr || is_armed_.exchange(true)) return;
    const auto set = [&](int setting, void* value, std::size_t bytes) {
        return driver.set_core_dump(setting, value, &bytes) == cu::success;
    };
    int flags = api::core_dump_lightweight | api::core_dump_skip_abort;
    std::string pipe = make_file("pipe-").path;
    if (unlink(pipe.c_str()) != 0 || mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR) != 0 ||
        !set(api::core_dump_flags, &flags, sizeof flags) || !set(api::core_dump_file, pipe.data(), pipe.size() + 1))
        return;
    // The program's signals must not come to our thread.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread([this, &process, pipe] { receive(process, pipe); }).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    bool yes = true;
    set(api::core_dump_on_exception, &yes, sizeof yes);
}

void CoreDump::receive(Process& process, const std::string& pipe) {
    constexpr std::size_t largest = std::size_t{512} << 20U;
    std::vector<char> buffer(std::size_t{1} << 16U);
    while (const Descriptor source{open(pipe.c_str(), O_RDONLY | O_CLOEXEC)}) {
        process.breadcrumbs.freeze();
        process.guard->freeze_graphs();
        has_begun_ = true;
        const std::atomic_ref awaits_core_dump(process.record->activity.awaits_core_dump);
        awaits_core_dump = 1;
        const auto [path, file] = make_file("core-");
        std::size_t total = 0;
        bool is_whole = true;
        for (ssize_t count = 0; (count = read(source.get(), buffer.data(), buffer.size())) > 0;) {
            total += static_cast<std::size_t>(count);
            is_whole =
                is_whole && total <= largest && append_to(file, {buffer.data(), static_cast<std::size_t>(count)});
        }
        awaits_core_dump = 0;
        const std::lock_guard lock(mutex_);
        name_ = is_whole ? base_name(path) : "";
        ended_.notify_all();
    }
}

void CoreDump::await() {
    std::unique_lock lock(mutex_);
    ended_.wait_for(lock, std::chrono::minutes(5), [&] { return name_ || !has_begun_; });
}

std::string CoreDump::claim() {
    await();
    const std::lock_guard lock(mutex_);
    has_begun_ = false;
    ended_.notify_all();
    return std::exchange(name_, {}).value_or("");
}

}  // namespace cuwhy::tracer

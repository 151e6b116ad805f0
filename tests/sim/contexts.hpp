#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

/// The simulated driver's objects. They are never freed, so a stale handle stays recognisable.
namespace sim {

using Task = std::function<void()>;
struct Stream;

struct GpuContext {
    int device = 0;
    int gpu = 0;
    int holds = 0;
    bool is_released = false;
    std::atomic<int> life = 0;  ///< a reset starts the next one, under the same handle
    std::atomic<int> sticky_error = 0;
    Stream* legacy_stream = nullptr;
    std::vector<Stream*> streams;
};

/// What belongs to one life of a context.
struct Member {
    explicit Member(GpuContext* owner) : context(owner), life(owner->life) {}
    GpuContext* context;
    int life;
    bool destroyed = false;

    [[nodiscard]] bool is_stale() const { return destroyed || life != context->life; }
};

struct Function : Member {
    std::string name;
};

/// Runs its tasks in order on a thread of its own, as the GPU would.
struct Stream : Member {
    explicit Stream(GpuContext* owner);
    void push(Task task);
    void drain();
    bool is_idle();

    std::vector<Task>* capture = nullptr;

private:
    void work();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Task> tasks_;
    bool has_thread_ = false;
};

GpuContext*& current();
/// 0, or why no call can work now.
int trouble();
/// As the real driver does, this crashes on a stream whose context was reset.
Stream* stream_of(Stream* handle);
void drain(GpuContext& context);
/// Writes the driver's error log, and returns the code.
int refuse(const char* call, int code, const char* reason);

int open_device(int device, int* gpu_index);
/// False in a child forked after cuInit.
bool has_started();
bool is_device_memory(const void* address);
/// Whether a kernel may read, or also write, at that address.
bool can_reach(const void* address, bool writes);
/// Fails the context, and first writes a core dump if one is armed.
void raise_fault(GpuContext& context);
/// Memory that the program maps itself counts against the same total. False if there is no room.
bool take_memory(std::int64_t bytes);
/// Makes copies accept a range, or with 0 bytes no longer.
void note_mapping(char* start, std::size_t bytes);
void free_memory_of(const GpuContext& context);
/// The kernels that the simulator knows, by name.
Task make_kernel(const Function& function, void** parameters, unsigned threads);

}  // namespace sim

#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "tracer/breadcrumbs.hpp"
#include "tracer/brief_lock.hpp"
#include "tracer/guard/allocation.hpp"

namespace cuwhy::tracer {

/// A point on a trail.
struct Milestone {
    const Trail* trail;
    std::uint64_t work;
};

/// The GPU's side of --guard in one context, which must be current for all that reaches the driver.
class Zones {
public:
    /// Null if the GPU has no room for it, or cannot run its kernels.
    static std::shared_ptr<Zones> create(const Driver& driver);
    explicit Zones(const Driver& driver);

    [[nodiscard]] const Driver& driver() const { return *driver_; }
    [[nodiscard]] Word own_stream() const { return own_stream_; }

    /// Starts guarding in the order of `stream`. Nothing if the table is full.
    std::optional<std::uint32_t> arm(const Span& span, Word stream);
    void disarm(std::uint32_t slot, Word stream);
    /// Makes a disarmed slot available, once the trail, if one is given, has passed that work.
    void release(std::uint32_t slot, Milestone after = {});
    /// Checks every slot. The GPU also writes the work's number to `breadcrumb`, unless that is 0.
    bool scan(Word stream, std::uint64_t work, Word breadcrumb, std::uint32_t bit, unsigned least_blocks = 1);

    /// For allocations that change hands too often for a slot: these go before and after a kernel that is given them.
    void fill(const Givens& given, Word stream);
    void check(const Givens& given, Word stream, std::uint64_t work);

    /// In a graph: has the GPU note that the launch with this number begins. With 0, that none is running.
    void mark_begun(Word stream, unsigned lane, std::uint32_t number);
    [[nodiscard]] std::vector<std::uint32_t> begun() const;

    [[nodiscard]] bool has_new_hits() const;
    std::vector<Hit> take_hits();

private:
    struct Unmap {
        void operator()(ScanResults* results) const;
    };
    bool set_up();
    bool launch_arm(std::uint32_t slot, const Span& span, Word stream);

    const Driver* driver_;
    std::unique_ptr<ScanResults, Unmap> results_;
    Word results_device_address_ = 0;
    Word table_ = 0;
    Word arm_kernel_ = 0;
    Word scan_kernel_ = 0;
    Word fill_kernel_ = 0;
    Word check_kernel_ = 0;
    Word own_stream_ = 0;
    std::atomic<std::uint32_t> slots_used_ = 0;

    BriefLock mutex_;
    std::set<std::uint32_t> free_slots_;
    std::vector<std::pair<std::uint32_t, Milestone>> deferred_slots_;
};

}  // namespace cuwhy::tracer

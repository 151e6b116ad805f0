#pragma once

#include <optional>

#include "base/descriptor.hpp"
#include "base/result.hpp"

namespace cuwhy {

/// The file through which the health check's test and a prolog meet. Each has a lock on one byte of it, which ends with
/// its process. Only root can open it, so no user can hold up a job.
class TestLock {
public:
    static Result<TestLock> open_for_test();
    /// Nothing where no test has ever run.
    static std::optional<TestLock> open_for_job();

    /// False while another test runs.
    [[nodiscard]] bool begin_test() const;
    [[nodiscard]] bool is_testing() const;
    void announce_job() const;
    [[nodiscard]] bool is_job_waiting() const;

    /// In seconds since 1970; 0 if there was none since the boot.
    [[nodiscard]] double last_test() const;
    void set_last_test(double time) const;

private:
    explicit TestLock(Descriptor file) : file_(std::move(file)) {}

    Descriptor file_;
};

}  // namespace cuwhy

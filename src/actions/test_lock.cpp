#include "actions/test_lock.hpp"

#include <fcntl.h>

#include <cerrno>

namespace cuwhy {
namespace {

constexpr const char* test_lock_path = "/run/cuwhy-test.lock";
constexpr off_t testing_byte = 0;
constexpr off_t waiting_byte = 1;

struct flock one_byte(short type, off_t byte) {
    struct flock lock{};
    lock.l_type = type;
    lock.l_start = byte;
    lock.l_len = 1;
    return lock;
}

bool lock_byte(const Descriptor& file, short type, off_t byte) {
    const struct flock lock = one_byte(type, byte);
    return fcntl(file.get(), F_SETLK, &lock) == 0;
}

bool is_locked_by_another(const Descriptor& file, off_t byte) {
    struct flock lock = one_byte(F_WRLCK, byte);
    return fcntl(file.get(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

Result<TestLock> TestLock::open_for_test() {
    Descriptor file(open(test_lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (!file) return system_failure(test_lock_path, errno);
    return TestLock(std::move(file));
}

std::optional<TestLock> TestLock::open_for_job() {
    Descriptor file(open(test_lock_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    return file ? std::optional(TestLock(std::move(file))) : std::nullopt;
}

bool TestLock::begin_test() const {
    return lock_byte(file_, F_WRLCK, testing_byte);
}

bool TestLock::is_testing() const {
    return is_locked_by_another(file_, testing_byte);
}

void TestLock::announce_job() const {
    lock_byte(file_, F_RDLCK, waiting_byte);
}

bool TestLock::is_job_waiting() const {
    return is_locked_by_another(file_, waiting_byte);
}

double TestLock::last_test() const {
    double time = 0;
    return pread(file_.get(), &time, sizeof time, 0) == sizeof time ? time : 0;
}

void TestLock::set_last_test(double time) const {
    std::ignore = pwrite(file_.get(), &time, sizeof time, 0);
}

}  // namespace cuwhy

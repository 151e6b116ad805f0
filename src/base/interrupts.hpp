#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>

#include "base/descriptor.hpp"

/// Two ways to leave no file behind when a signal ends us.
namespace cuwhy {

/// For a brief step: signals wait until it is over.
class HeldSignals {
public:
    HeldSignals();
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    HeldSignals(HeldSignals&&) = delete;
    HeldSignals& operator=(HeldSignals&&) = delete;
    ~HeldSignals();

private:
    sigset_t earlier_mask_{};
};

/// For a long one: a helper process runs `clean_up` if we die while this exists. Make one only while single-threaded.
class Sweeper {
public:
    explicit Sweeper(const std::function<void()>& clean_up);
    Sweeper(const Sweeper&) = delete;
    Sweeper& operator=(const Sweeper&) = delete;
    Sweeper(Sweeper&&) = delete;
    Sweeper& operator=(Sweeper&&) = delete;
    ~Sweeper();

private:
    pid_t helper_ = -1;
    Descriptor line_;
};

}  // namespace cuwhy

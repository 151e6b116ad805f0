#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "nvidia/cuda_tracing_abi.hpp"
#include "tracer/loader.hpp"

namespace cuwhy::tracer {

namespace cu = nvidia::cu;
namespace api = cu::tracing;

/// Every argument of a traced call is an integer or a pointer, so all travel as words.
using api::Word;

/// A function that the tracer calls for its own ends. One that this driver lacks reports "not found".
template <const auto& Function, typename = std::remove_cvref_t<decltype(Function)>>
class OwnCall;

template <const auto& Function, typename... Values>
class OwnCall<Function, nvidia::Symbol<int(Values...)>> {
public:
    explicit OwnCall(const std::string& file) : address_(symbol_in(file.c_str(), Function.name)) {}

    int operator()(Values... values) const {
        return address_ == nullptr ? cu::not_found : reinterpret_cast<int (*)(Values...)>(address_)(values...);
    }

private:
    void* address_;
};

/// One loaded copy of libcuda.
struct Driver {
    LoadedFile file;
    const Driver* next = nullptr;

    OwnCall<api::get_context> get_context{file.path};
    OwnCall<api::push_context> push_context{file.path};
    OwnCall<api::pop_context> pop_context{file.path};
    OwnCall<api::get_device> get_device{file.path};
    OwnCall<api::get_uuid> get_uuid{file.path};
    OwnCall<api::get_primary_state> get_primary_state{file.path};
    OwnCall<cu::context_synchronize> wait_for_context{file.path};
    OwnCall<api::get_memory_left> get_memory_left{file.path};
    OwnCall<api::get_function_name> get_function_name{file.path};
    OwnCall<api::get_kernel_name> get_kernel_name{file.path};
    OwnCall<api::get_capture_status> get_capture_status{file.path};
    OwnCall<api::dump_log> dump_log{file.path};

    OwnCall<cu::memory_allocate> allocate{file.path};
    OwnCall<api::free> free{file.path};
    OwnCall<api::register_host_memory> register_host_memory{file.path};
    OwnCall<api::get_device_address> get_device_address{file.path};
    OwnCall<api::get_pointer_attribute> get_pointer_attribute{file.path};
    OwnCall<api::fill> fill{file.path};
    OwnCall<api::copy_to_device> copy_to_device{file.path};
    OwnCall<api::copy_to_host> copy_to_host{file.path};
    OwnCall<api::load_module> load_module{file.path};
    OwnCall<api::get_function> get_function{file.path};
    OwnCall<api::launch> launch{file.path};
    OwnCall<api::write_value> write_value{file.path};
    OwnCall<api::make_stream> make_stream{file.path};
    OwnCall<api::destroy_stream> destroy_stream{file.path};
    OwnCall<api::wait_for_stream> wait_for_stream{file.path};
    OwnCall<api::poll_stream> poll_stream{file.path};
    OwnCall<api::exchange_capture_mode> exchange_capture_mode{file.path};
    OwnCall<api::get_function_parameter> get_function_parameter{file.path};
    OwnCall<api::get_kernel_parameter> get_kernel_parameter{file.path};
    OwnCall<api::set_core_dump> set_core_dump{file.path};
    OwnCall<api::reserve> reserve{file.path};
    OwnCall<api::unreserve> unreserve{file.path};
    OwnCall<api::make_memory> make_memory{file.path};
    OwnCall<api::release_memory> release_memory{file.path};
    OwnCall<api::map> map{file.path};
    OwnCall<api::unmap> unmap{file.path};
    OwnCall<api::set_access> set_access{file.path};

    /// 0 if there is none.
    [[nodiscard]] Word current_context() const {
        Word context = 0;
        get_context(&context);
        return context;
    }
};

/// Memory can be freed from a thread that has another context, or none.
class InContext {
public:
    InContext(const Driver& driver, Word context)
        : driver_(driver.current_context() != context && driver.push_context(context) == cu::success ? &driver
                                                                                                     : nullptr) {}

private:
    struct Pop {
        void operator()(const Driver* driver) const {
            Word context = 0;
            driver->pop_context(&context);
        }
    };
    std::unique_ptr<const Driver, Pop> driver_;
};

/// Without this, many calls would spoil a graph capture, even another thread's.
class BesideCaptures {
public:
    explicit BesideCaptures(const Driver& driver) : driver_(&driver) {
        driver.exchange_capture_mode(&driver_.get_deleter().mode);
    }

private:
    struct Restore {
        Restore() noexcept {}  // NOLINT(modernize-use-equals-default): a default one is not yet usable here
        void operator()(const Driver* driver) { driver->exchange_capture_mode(&mode); }
        int mode = api::capture_mode_relaxed;
    };
    std::unique_ptr<const Driver, Restore> driver_;
};

/// The copy that `function` lies in; null if it lies in none.
const Driver* driver_of(const void* function);

}  // namespace cuwhy::tracer

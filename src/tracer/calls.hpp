#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cuwhy::tracer {

/// What a call does, as far as tracing cares. "Shared" objects belong to no context.
enum class Effect : std::uint8_t {
    other,
    find_function,
    start,
    version,
    query,  ///< very frequent, and its failure is news only in a forked child or after a kernel's fault
    retain_primary,
    release_primary,
    reset_primary,
    make_context,
    destroy_context,
    load,
    load_shared,
    make,
    make_shared,
    destroy,
    allocate,
    allocate_pitched,
    allocate_in_stream,
    allocate_managed,
    allocate_physical,
    allocate_host,
    make_pool,
    free,
    free_in_stream,
    free_physical,
    memory_left,
    address_range,
    pointer_attribute,
    pointer_attributes,
    export_memory,
    import_memory,
    close_import,
    copy,
    copy_and_wait,
    launch,
    launch_configured,
    launch_graph,
    record_event,
    await_event,
    wait,
    poll,
    begin_capture,
    end_capture,
    share_memory,
    storage,  ///< libcufile's, which calls the driver in turn
};

struct Call {
    std::string_view name;
    std::string_view suffix;
    int since;
    Effect effect;
    std::string_view roles;

    [[nodiscard]] constexpr bool launches() const {
        return effect == Effect::launch || effect == Effect::launch_configured || effect == Effect::launch_graph;
    }
    [[nodiscard]] constexpr bool allocates() const {
        return effect >= Effect::allocate && effect <= Effect::allocate_host;
    }
    [[nodiscard]] constexpr bool releases() const {
        return effect == Effect::destroy || effect == Effect::destroy_context || effect == Effect::release_primary ||
               effect == Effect::close_import || (effect >= Effect::free && effect <= Effect::free_physical);
    }
};

using CallIndex = std::uint16_t;

/// The newest CUDA whose signatures the table describes.
constexpr int newest_known_cuda = 13050;

inline constexpr auto calls = std::to_array<Call>({
#define CALL(name, suffix, since, effect, roles) {#name, #suffix, since, Effect::effect, roles},
#define STREAM_CALL(name, suffix, twin, since, effect, roles) CALL(name, suffix, since, effect, roles)
#include "tracer/calls.def"
#undef CALL
#undef STREAM_CALL
});

}  // namespace cuwhy::tracer

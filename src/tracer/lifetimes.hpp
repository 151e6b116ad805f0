#pragma once

#include "tracer/invocation.hpp"

namespace cuwhy::tracer {

/// Whether a call of this kind makes or ends something, and so needs its place taken and `note_lifetimes`.
constexpr bool changes_lifetimes(Effect effect) {
    return effect >= Effect::retain_primary && effect <= Effect::free_physical;
}

/// Before a call that ends an object: once it returns, another thread may be handed the same handle.
void note_ending(const Invocation& call);
/// After the call, whatever its result.
void note_lifetimes(const Invocation& call);

}  // namespace cuwhy::tracer

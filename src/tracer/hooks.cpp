#include "tracer/hooks.hpp"

#include <dlfcn.h>

#include "tracer/dispatch.hpp"
#include "tracer/libraries.hpp"
#include "tracer/python.hpp"

namespace cuwhy::tracer {
namespace {

/// Each copy of the driver takes about 250.
constexpr std::size_t most_hooks = 1024;
constexpr CallIndex call_count = calls.size();
std::array<Hook, most_hooks> hooks;
std::array<std::atomic<bool>, most_hooks> is_ready;
std::atomic<std::size_t> hooks_taken;

Word enter(const Hook& hook, const Arguments& arguments);

__attribute__((noinline)) Word enter_query(const Hook& hook, Word first, Word second) {
    return enter(hook, {first, second});
}

template <std::size_t Index, typename... Words>
Word thunk(Words... words) {
    return enter(hooks[Index], {words...});
}

/// Frameworks make several queries for each launch, so those go straight on. None has more than two arguments.
template <std::size_t Index>
Word query_thunk(Word first, Word second) {
    if (forked_after_start()) return enter_query(hooks[Index], first, second);
    return reinterpret_cast<Word (*)(Word, Word)>(hooks[Index].real)(first, second);
}

template <std::size_t... Index, std::size_t... Position>
constexpr auto make_thunks(std::index_sequence<Index...> /*hooks*/, std::index_sequence<Position...> /*arguments*/) {
    using Function = Word (*)(std::tuple_element_t<Position, Arguments>...);
    return std::array<Function, sizeof...(Index)>{thunk<Index>...};
}

constexpr auto thunks =
    make_thunks(std::make_index_sequence<most_hooks>(), std::make_index_sequence<std::tuple_size_v<Arguments>>());

constexpr auto query_thunks = []<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array<Word (*)(Word, Word), most_hooks>{query_thunk<Index>...};
}(std::make_index_sequence<most_hooks>());

void* thunk_at(std::size_t at) {
    const bool is_query = calls[hooks[at].call].effect == Effect::query;
    return is_query ? reinterpret_cast<void*>(query_thunks[at]) : reinterpret_cast<void*>(thunks[at]);
}

/// Takes no lock, so that it is safe in a forked child. Two threads may each add the same hook, which does no harm.
void* thunk_for(const Hook& wanted) {
    for (std::size_t at = 0; at < std::min(hooks_taken.load(), most_hooks); ++at) {
        const Hook& hook = hooks[at];
        if (is_ready[at] && hook.real == wanted.real && hook.call == wanted.call &&
            hook.per_thread == wanted.per_thread && hook.driver == wanted.driver)
            return thunk_at(at);
    }
    const std::size_t at = hooks_taken++;
    if (at >= most_hooks) return wanted.real;
    hooks[at] = wanted;
    is_ready[at] = true;
    return thunk_at(at);
}

/// The form that cuGetProcAddress gives for this name and version.
std::optional<CallIndex> call_for_version(std::string_view name, int version) {
    std::optional<CallIndex> found;
    for (CallIndex at = 0; at < call_count; ++at) {
        if (calls[at].name == name && calls[at].since <= version) found = at;
    }
    return found;
}

/// A later CUDA may give a function other arguments, and then we must not read them.
bool has_known_signature(const Hook& finder, Arguments arguments, const void* given) {
    if (static_cast<int>(arguments[2]) <= newest_known_cuda) return true;
    void* known = nullptr;
    int status = 0;
    arguments[1] = reinterpret_cast<Word>(&known);
    arguments[2] = newest_known_cuda;
    arguments[4] = reinterpret_cast<Word>(&status);
    return static_cast<int>(finder.invoke(arguments)) == cu::success && known == given;
}

RARELY_CALLED Word find_function(const Hook& finder, const Arguments& arguments) {
    const Word result = finder.invoke(arguments);
    auto* const found = reinterpret_cast<void**>(arguments[1]);
    if (static_cast<int>(result) != cu::success || found == nullptr || *found == nullptr || is_ours(*found))
        return result;
    const auto call = call_for_version(reinterpret_cast<const char*>(arguments[0]), static_cast<int>(arguments[2]));
    if (call && has_known_signature(finder, arguments, *found))
        *found = thunk_for({*found, finder.driver, *call, (arguments[3] & api::lookup_per_thread) != 0});
    return result;
}

HOT_PATH Word enter(const Hook& hook, const Arguments& arguments) {
    return calls[hook.call].effect == Effect::find_function ? find_function(hook, arguments)
                                                            : dispatch(hook, arguments);
}

const Driver* identify_driver(const void* function) {
    note_loaded_libraries();
    try {
        if (!forked_after_start()) python::find_interpreter();
        return driver_of(function);
    } catch (const std::exception&) {
        return nullptr;
    }
}

}  // namespace

std::optional<Named> find_call(std::string_view symbol) {
    const bool per_thread = symbol.ends_with("_ptsz") || symbol.ends_with("_ptds");
    if (per_thread) symbol.remove_suffix(5);
    for (CallIndex at = 0; at < call_count; ++at) {
        if (symbol.starts_with(calls[at].name) && symbol.substr(calls[at].name.size()) == calls[at].suffix)
            return Named{at, per_thread};
    }
    return std::nullopt;
}

void* wrapped(void* real, const void* drivers_own, Named named) {
    const Driver* driver = identify_driver(drivers_own);
    if (driver == nullptr && calls[named.call].effect != Effect::storage) return real;
    return thunk_for({real, driver, named.call, named.per_thread});
}

void* find_behind_us(const char* symbol, const void* caller) {
    void* found = next_symbol(symbol);
    return found != nullptr ? found : symbol_in(file_at(caller).path.c_str(), symbol);
}

Word call_linked(std::atomic<const Hook*>& cache, const char* symbol, const void* caller, const Arguments& arguments) {
    if (const Hook* known = cache.load(std::memory_order_acquire)) return enter(*known, arguments);
    const Named named = *find_call(symbol);
    const bool is_storage = calls[named.call].effect == Effect::storage;
    // A caller that jumps here leaves someone else's return address.
    void* const drivers_own = symbol_in(is_storage ? "libcufile.so.0" : "libcuda.so.1", symbol);
    void* const bound = find_behind_us(symbol, caller);
    Hook hook{bound != nullptr ? bound : drivers_own, nullptr, named.call, named.per_thread};
    if (hook.real == nullptr) return cu::not_found;

    // Another library may stand in front of the driver, and may not even have loaded it yet.
    hook.driver = identify_driver(hook.real);
    if (hook.driver == nullptr) hook.driver = identify_driver(drivers_own);
    if (hook.driver == nullptr && !is_storage) return hook.invoke(arguments);
    // Never closed, so that the function stays where it is.
    real_dlopen()(file_at(hook.real).path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    cache = new (std::nothrow) Hook(hook);
    return enter(hook, arguments);
}

}  // namespace cuwhy::tracer

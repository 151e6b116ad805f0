#include "logs/cuda_errors.hpp"

#include <array>

#include "base/ranges.hpp"
#include "nvidia/errors.hpp"

namespace cuwhy::logs {
namespace {

/// Results that healthy programs provoke and handle: not ready, already enabled, already registered.
constexpr std::array routine_codes{0, 600, 704, 712};

/// Whether a message can be nobody's but CUDA's. "out of memory" and "invalid argument" can.
bool is_distinctive(std::string_view message) {
    constexpr auto short_ones = std::to_array<std::string_view>({
        "invalid device ordinal",
        "invalid device function",
        "illegal memory access",
        "device-side assert",
        "invalid resource handle",
        "unspecified launch failure",
        "system not yet initialized",
        "no CUDA-capable device",
        "invalid device context",
        "context is destroyed",
        "invalid device symbol",
    });
    return message.size() >= 28 || holds(short_ones, message);
}

std::string any_message() {
    Strings quoted;
    for (const auto& error : nvidia::runtime_errors()) quoted.push_back("\\Q" + std::string(error.message) + "\\E");
    return join(quoted, "|");
}

}  // namespace

CudaErrorReader::CudaErrorReader()
    // Not where source code compares with it.
    : name_(R"((?<![=!]= |case )\b(?:CUDA_ERROR_[A-Z_]+|cudaError[A-Z]\w+))"),
      message_(any_message()),
      speaks_of_cuda_(R"(CUDA\b|Cuda\b|\bcuda(?:[A-Z]| )|\bcu[A-Z][a-z]|ggml_cuda|\.cu[:(]|GPUassert)"),
      number_(
          R"((?|(?i:\bcuda(?:rt)?(?:[ _](?:runtime|driver|api|call|init))*[ _]?(?:error|failure|err|status|result)(?:_t| code| number| no\.?)?))"
          R"([ :=#(\[]{1,4}(\d{1,3})\b(?![.:]\d|x)|\b(?:CUDA_CALL|CUresult)[ :=(]{1,3}(\d{1,3})\b)"
          R"(|\bcu(?:da)?[A-Z]\w+(?:\([^)]*\))?:? (?:returned|failed|err(?:or)?)(?: with)?(?: error| status)?(?: code)?[ :=(]{1,3}(\d{1,3})\b(?![.:]\d|x| [dG]))"
          R"(|cudaSuccess \((\d{1,3}) vs\. 0\)|\[(\d{1,3})\] Call to cu))") {}

Strings CudaErrorReader::triggers() {
    Strings triggers{"CUDA_ERROR",  "cudaError",    "CUDA error",   "CUDA_CALL",   "CUresult",
                     "cudaSuccess", "] Call to cu", "cuda runtime", "cuda driver", "cuda failure",
                     "cuda status", "cuda result",  "cuda init",    "cuda api",    "cuda call",
                     "cudart ",     "cuInit",       " returned ",   " failed",     " err: "};
    for (const auto& error : nvidia::runtime_errors()) triggers.emplace_back(error.message);
    return triggers;
}

std::optional<CudaErrorReader::Found> CudaErrorReader::by_name(std::string_view line) const {
    const auto match = name_.search(line);
    if (!match) return std::nullopt;
    const auto name = line.substr(match->start, match->end - match->start);
    for (const auto& error : nvidia::cuda_errors()) {
        if (error.name == name) return Found{error.code, match->start, match->end};
    }
    for (const auto& error : nvidia::runtime_errors()) {
        if (error.name == name) return Found{error.code, match->start, match->end};
    }
    return std::nullopt;
}

std::optional<CudaErrorReader::Found> CudaErrorReader::by_message(std::string_view line) const {
    for (auto match = message_.search(line); match; match = message_.search(line, match->end)) {
        const auto message = line.substr(match->start, match->end - match->start);
        const auto context = is_distinctive(message) ? match : speaks_of_cuda_.search(line.substr(0, match->start));
        if (!context) continue;
        const auto errors = nvidia::runtime_errors();
        return Found{std::ranges::find(errors, message, &nvidia::RuntimeError::message)->code, context->start,
                     match->end};
    }
    return std::nullopt;
}

std::optional<CudaErrorReader::Found> CudaErrorReader::by_number(std::string_view line) const {
    const auto match = number_.search(line);
    if (!match) return std::nullopt;
    return Found{nvidia::current_runtime_code(parse_number(match->groups.at(0)).value_or(0)), match->start, match->end};
}

std::optional<CudaErrorReader::Found> CudaErrorReader::read(std::string_view line) const {
    auto found = by_name(line);
    if (!found) found = by_message(line);
    if (!found) found = by_number(line);
    return found && !holds(routine_codes, found->code) ? found : std::nullopt;
}

}  // namespace cuwhy::logs

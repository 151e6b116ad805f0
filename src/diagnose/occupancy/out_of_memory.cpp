// The three causes of running out of memory, which the sums in PyTorch's message tell apart.
#include <algorithm>

#include "base/format.hpp"
#include "base/ranges.hpp"
#include "diagnose/causes.hpp"
#include "diagnose/log/quotes.hpp"
#include "diagnose/log/smi_table.hpp"

namespace cuwhy {
namespace {

enum class Blame : std::uint8_t { own, others, fragments };

/// "20.00 MiB" in bytes.
std::optional<std::uint64_t> parse_size(const std::string& text) {
    double amount = 0;
    const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
    if (error != std::errc{}) return std::nullopt;
    const auto power = std::string_view("bKMGTPE").find(*(*unit == ' ' ? unit + 1 : unit));
    if (power == std::string_view::npos) return std::nullopt;
    for (std::size_t step = 0; step < power; ++step) amount *= 1024;
    return static_cast<std::uint64_t>(std::min(amount, 1e18));
}

std::optional<std::pair<Blame, Finding>> do_sums(const Log& log) {
    constexpr std::uint64_t wrapped_lines = 8;
    constexpr std::uint64_t context_allowance = 1024 * mebibyte;
    const Mention* request = log.first("oom-request");
    if (request == nullptr) return std::nullopt;
    const auto size = [&](std::string_view sign) {
        const Mention* part = find_first(log.all(sign), [&](const Mention& one) {
            return one.origin.file == request->origin.file && one.origin.line - request->origin.line <= wrapped_lines;
        });
        return part != nullptr ? parse_size(part->value(0)) : std::nullopt;
    };
    const auto wanted = size("oom-request");
    const auto total = size("oom-total");
    const auto free = size("oom-free");
    const auto allocated = size("oom-allocated");
    if (!wanted || !total || !free || !allocated) return std::nullopt;

    const auto minus = [](std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); };
    const std::uint64_t cached = size("oom-cached").value_or(minus(size("oom-reserved").value_or(0), *allocated));
    const std::uint64_t others =
        minus(*total, *free + size("oom-process").value_or(*allocated + cached + context_allowance));
    // Something is to blame if it is large, and the request would have fitted without it.
    const auto is_to_blame = [&](std::uint64_t bytes, std::uint64_t least) {
        return bytes > least && bytes + *free >= *wanted;
    };
    const bool by_others = is_to_blame(others, std::max(*total / 7, context_allowance));
    const bool by_fragments = is_to_blame(cached, *total / 10);

    Blame blame = Blame::own;
    std::string summary = formatted("the program wants {} more, and has {} of the GPU's {} in use itself",
                                    human_bytes(*wanted), human_bytes(*allocated), human_bytes(*total));
    if (by_others && (!by_fragments || others > cached)) {
        blame = Blame::others;
        summary = formatted("about {} of the GPU's {} is held outside this program's PyTorch, which has only {}",
                            human_bytes(others), human_bytes(*total), human_bytes(*allocated + cached));
    } else if (by_fragments) {
        blame = Blame::fragments;
        summary = formatted("PyTorch holds {} unused, but in pieces too small for the {} wanted", human_bytes(cached),
                            human_bytes(*wanted));
    }
    const bool plainly_own = blame == Blame::own && (*wanted > *total || *allocated > *total / 4 * 3);
    Finding finding = finding_at(log, *request, plainly_own ? Confidence::confirmed : Confidence::likely, summary);
    finding.evidence.push_back(
        {Source::log,
         formatted("that is {} in tensors + {} cached + {} free + about {} elsewhere", human_bytes(*allocated),
                   human_bytes(cached), human_bytes(*free), human_bytes(others))});
    return std::pair(blame, finding);
}

/// Without sums: a GPU that was nearly full when the program started, or that a table shows full of processes.
Findings crowded_out(const Log& log) {
    const Mention* failure = log.any("cuda-2 library-no-memory library-no-start");
    if (failure == nullptr) return {};
    Finding finding = finding_at(log, *failure, Confidence::likely, "the GPU was nearly full before the program began");
    if (const Mention* start = log.first("little-free")) {
        add_quote(finding, log, start);
        return {finding};
    }
    const auto gpus = smi_gpus(log);
    const auto& settings = log.all("visible-devices");
    const auto chosen = settings.empty() ? 0 : parse_number(assigned_value(settings.back()));
    const SmiGpu* gpu = find_first(gpus, [&](const SmiGpu& one) { return one.index == chosen; });
    if (gpu == nullptr || gpu->listed <= gpu->total / 4 * 3) return {};
    finding.summary =
        formatted("other processes hold {} of the GPU's {}", human_bytes(gpu->listed), human_bytes(gpu->total));
    for (const Mention* process : gpu->processes) add_quote(finding, log, process);
    return {finding};
}

template <Blame Wanted>
Findings rule(const Log& log) {
    const auto sums = do_sums(log);
    if (!sums) return Wanted == Blame::others ? crowded_out(log) : Findings{};
    return sums->first == Wanted ? Findings{sums->second} : Findings{};
}

}  // namespace

constexpr Cause causes::oom_own_process{
    .id = "oom-own-process",
    .title = "The program needs more GPU memory than there is",
    .symptoms = "\"CUDA out of memory\", error 2, `RESOURCE_EXHAUSTED`, or a library that cannot allocate.",
    .explanation = "Its own tensors fill the GPU, or one request is larger than the GPU.",
    .remedy = "Use a smaller batch, sequence or model, lower precision, activation checkpointing, or more GPUs.",
    .quiet_when = "The message's own sums show that another process or fragmentation took the room.",
    .on_log = rule<Blame::own>,
    .usual_owner = Owner::user,
};

constexpr Cause causes::oom_other_process{
    .id = "oom-other-process",
    .title = "Something else holds the GPU's memory",
    .symptoms = "\"CUDA out of memory\" with little allocated and little free.",
    .explanation =
        "Allocated, cached and free memory fall well short of the total. Another process has the rest, or another "
        "framework in this one: JAX and TensorFlow take most of a GPU at the start.",
    .remedy =
        "Run `cuwhy who` to see the holder, and end it or use another GPU. A smaller batch only hides the problem.",
    .quiet_when = "The request would not have fitted even without the others.",
    .on_log = rule<Blame::others>,
    .usual_owner = Owner::user,
};

constexpr Cause causes::oom_fragmentation{
    .id = "oom-fragmentation",
    .title = "There is enough GPU memory, but not in one piece",
    .symptoms = "\"CUDA out of memory\" with much more reserved than allocated.",
    .explanation =
        "PyTorch keeps freed blocks, and cannot give back a segment of which any part is in use. Tensors of changing "
        "sizes cause this.",
    .remedy = "Set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`; before PyTorch 2.1, `max_split_size_mb:128`.",
    .quiet_when = "Less than a tenth of the GPU is cached, though PyTorch suggests fragmentation every time.",
    .on_log = rule<Blame::fragments>,
    .usual_owner = Owner::user,
};

}  // namespace cuwhy

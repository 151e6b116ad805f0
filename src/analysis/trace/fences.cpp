// A fault under --fence: which allocation the address belongs to, and how far outside it lies.
#include "analysis/trace/lineup.hpp"
#include "analysis/trace/words.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy {
namespace {

using Memories = std::vector<const FencedMemory*>;

struct Trespass {
    const FencedMemory* memory = nullptr;
    std::optional<std::int64_t> offset{};  ///< from its start
    const CoreDump::Thread* thread = nullptr;

    [[nodiscard]] std::uint64_t distance() const {
        const auto size = static_cast<std::int64_t>(memory->object.bytes);
        return static_cast<std::uint64_t>(
            std::max({-offset.value_or(0), offset.value_or(0) - size + 1, std::int64_t{0}}));
    }
    [[nodiscard]] bool is_a_fault() const { return !offset || distance() > 0 || memory->is_unmapped; }
};

/// Nothing if what is left of the thread's address is not near this memory.
std::optional<Trespass> place_near(const FencedMemory& memory, const CoreDump::Thread& thread) {
    // The low halves of neighbours' addresses are at least four times as far apart.
    constexpr std::uint64_t near_by_low_half = 16 * mebibyte;
    constexpr std::uint64_t wide_reach = std::uint64_t{1} << 31U;
    const std::uint64_t end = memory.start + memory.object.bytes;
    if (thread.low_half && thread.high_half) {
        const std::uint64_t address = (std::uint64_t{*thread.high_half} << 32U) + *thread.low_half;
        const Trespass found{&memory, static_cast<std::int64_t>(address - memory.start), &thread};
        return found.distance() <= memory.reach ? std::optional(found) : std::nullopt;
    }
    if (memory.reach < wide_reach) return std::nullopt;
    if (thread.high_half) {
        const bool is_near = *thread.high_half >= (memory.start - 1) >> 32U && *thread.high_half <= end >> 32U;
        return is_near ? std::optional(Trespass{&memory}) : std::nullopt;
    }
    if (!thread.low_half || memory.object.bytes >= wide_reach) return std::nullopt;
    const Trespass found{
        &memory, static_cast<std::int32_t>(*thread.low_half - static_cast<std::uint32_t>(memory.start)), &thread};
    return found.distance() <= near_by_low_half ? std::optional(found) : std::nullopt;
}

/// Of all the threads' accesses that would fault, the one that strays least.
std::optional<Trespass> find_trespass(const CoreDump& dump, const Memories& memories, bool needs_high_half) {
    std::optional<Trespass> least;
    for (const auto& thread : dump.threads) {
        std::optional<Trespass> nearest;
        for (const FencedMemory* memory : memories) {
            const auto found = needs_high_half && !thread.high_half ? std::nullopt : place_near(*memory, thread);
            if (found && (!nearest || found->distance() < nearest->distance())) nearest = found;
        }
        if (nearest && nearest->is_a_fault() && (!least || nearest->distance() < least->distance())) least = nearest;
    }
    return least;
}

Memories given_to(const Lineup& lineup) {
    Memories given;
    for (const auto& suspect : lineup.suspects) {
        for (const FencedMemory& memory : suspect.given) {
            const auto is_same = [&](const FencedMemory* known) { return known->start == memory.start; };
            if (memory.reach != 0 && std::ranges::none_of(given, is_same)) given.push_back(&memory);
        }
    }
    return given;
}

/// With no address left in the dump, only the kernel's arguments can tell.
Memories guess_from_arguments(const Incident& incident, Memories given) {
    const auto is_mapped = [](const FencedMemory* memory) { return !memory->is_unmapped; };
    const auto has_address = [](const CoreDump::Thread& thread) { return thread.high_half || thread.low_half; };
    if (incident.dump && std::ranges::any_of(incident.dump->threads, has_address)) return {};
    if (std::ranges::all_of(given, is_mapped)) return incident.dump ? given : Memories{};
    std::erase_if(given, is_mapped);
    return given;
}

std::string describe_deed(const Trespass& trespass, std::size_t candidates, const Case& one) {
    using enum CoreDump::Access;
    const CoreDump::Access access = one.incident.dump ? one.incident.dump->access : unknown;
    const std::string_view verb = access == read ? "read" : access == write ? "wrote" : "reached";
    TracedObject object = trespass.memory->object;
    const std::string allocation = candidates > 1 ? formatted("one of the {} allocations that it was given", candidates)
                                                  : "an allocation of " + counted(object.bytes, "byte");
    if (trespass.memory->is_unmapped)
        return formatted("{}{} {} after it was freed", verb, std::string_view(access == write ? " to" : ""),
                         allocation);
    if (!trespass.offset) return formatted("{} outside {}", verb, allocation);
    const auto size = static_cast<std::int64_t>(object.bytes);
    if (*trespass.offset == size) return formatted("{} just past the end of {}", verb, allocation);
    const bool is_before = *trespass.offset < 0;
    return formatted("{} {} {} {}", verb,
                     counted(static_cast<std::size_t>(is_before ? -*trespass.offset : *trespass.offset - size), "byte"),
                     std::string_view(is_before ? "before the start of" : "past the end of"), allocation);
}

void add_memories(Finding& finding, const Memories& memories) {
    constexpr std::size_t most_shown = 8;
    for (std::size_t at = 0; at < std::min(memories.size(), most_shown); ++at) {
        const TracedObject& object = memories[at]->object;
        const std::string size =
            counted(object.bytes, "byte") + (object.made_by.empty() ? "" : " by " + object.made_by);
        finding.evidence.push_back(place_evidence("allocated", size, object.made));
        if (memories[at]->is_unmapped)
            finding.evidence.push_back(place_evidence("freed", object.ended_by, object.ended));
    }
}

Steps fix_for(const Case& one, const Trespass& trespass) {
    if (trespass.memory->is_unmapped)
        return {
            "free it only after the kernel's launch. For a tensor, keep the tensor itself, and not only its address"};
    Steps fix{"check the kernel's bounds test or mask, and the size of the allocation"};
    const auto& dump = one.incident.dump;
    if (dump && !dump->line) fix.emplace_back("to see the line within the kernel, compile it with -lineinfo");
    if (dump && !trespass.offset && dump->access == CoreDump::Access::write)
        append(fix, {"if the write is within 256 bytes of the allocation, this names the bytes:",
                     step::run("cuwhy run --guard -- " + command_line(one.trace))});
    return fix;
}

}  // namespace

std::optional<Finding> fence_fault(const Case& one) {
    constexpr int illegal_address = 700;
    const Incident& incident = one.incident;
    if (incident.dump ? incident.dump->fault != CoreDump::Fault::address : incident.code != illegal_address)
        return std::nullopt;
    Lineup lineup = lineup_for(one);
    const Lineup everyone = lineup;  // which holds the memory that is pointed to below
    const Memories given = given_to(everyone);
    Memories all;
    for (const FencedMemory& memory : incident.fenced) all.push_back(&memory);
    auto found = incident.dump ? find_trespass(*incident.dump, given, false) : std::nullopt;
    if (!found && incident.dump) found = find_trespass(*incident.dump, all, true);
    const Memories memories = found ? Memories{found->memory} : guess_from_arguments(incident, given);
    if (memories.empty()) return std::nullopt;
    const Trespass trespass = found.value_or(Trespass{memories.front()});
    if (memories.size() == 1) {
        lineup.keep([&](const SuspectLaunch& suspect) {
            return std::ranges::count(suspect.given, trespass.memory->start, &FencedMemory::start) > 0;
        });
    }

    Finding finding = finding_for(
        one.trace, one.process, incident, trespass.memory->is_unmapped ? Id::use_after_free : Id::buffer_overrun,
        formatted("{} {}", subject_of(lineup), describe_deed(trespass, memories.size(), one)));
    finding.outcome = Outcome::fatal;
    if (!found) finding.confidence = Confidence::likely;
    add_suspects(finding, lineup, "candidate");
    if (incident.dump) add_core_dump(finding, *incident.dump, trespass.thread);
    add_memories(finding, memories);
    if (trespass.offset) {
        finding.evidence.push_back({Source::trace, formatted("address\tbyte {}, where 0 to {} are its own",
                                                             *trespass.offset, trespass.memory->object.bytes - 1)});
    } else if (!trespass.memory->is_unmapped) {
        finding.evidence.push_back(
            {Source::trace,
             found ? "note: the GPU kept too little of the address to tell how far outside it was"
                   : "note: the GPU did not keep the address, so it could also have come from a bad pointer"});
    }
    finding.evidence.push_back(place_evidence("noticed by", incident.call.name, incident.used));
    finding.fix = fix_for(one, trespass);
    return finding;
}

}  // namespace cuwhy

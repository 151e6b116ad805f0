#include <bit>
#include <set>

#include "analysis/active/active_faults.hpp"
#include "analysis/active/speeds.hpp"
#include "base/format.hpp"
#include "base/ranges.hpp"
#include "facts/active_queries.hpp"

namespace cuwhy {
namespace {

constexpr const char* retest_advice =
    "then run `cuwhy test` again, without any overclock; if it still fails, replace it";

/// One fault for all of a card's arithmetic, since a bad SM often fails in more than one kind.
Faults wrong_arithmetic(const Card& card) {
    constexpr std::size_t most_named = 4;
    Fault fault{.advice = retest_advice};
    std::set<unsigned> sms;
    for (const auto& trial : card.tested->burn->report.arithmetic) {
        if (trial.wrong.empty()) continue;
        std::uint64_t blocks = 0;
        for (const auto& wrong : trial.wrong) {
            blocks += wrong.blocks;
            if (wrong.sm) sms.insert(*wrong.sm);
        }
        const WrongSums& first = trial.wrong.front();
        fault.evidence.push_back(
            {Source::probe,
             formatted("{}: {} of {} blocks were wrong; {}", describe(trial.measure), blocks, trial.blocks,
                       first.sm ? formatted("SM {} got {:#x} where the CPU gets {:#x}", *first.sm, first.found,
                                            first.expected)
                                : "they left no result")});
    }
    if (fault.evidence.empty()) return {};
    Strings numbers;
    for (const unsigned sm : sms) numbers.push_back(std::to_string(sm));
    std::string where = formatted(" on {} {}", std::string_view(sms.size() == 1 ? "SM" : "SMs"), join(numbers, ", "));
    if (sms.size() > most_named) where = formatted(" on {} SMs", sms.size());
    fault.summary = formatted("{} computes wrongly{}, with no error", card.name(), sms.empty() ? "" : where);
    return {fault};
}

}  // namespace

std::string describe_wrong_words(const WrongWords& wrong) {
    std::string text = (wrong.stopped_counting ? "at least " : "") + counted(wrong.count, "wrong word");
    if (wrong.first.empty()) return text;
    const auto& [address, expected, found] = wrong.first.front();
    const auto bits = static_cast<std::size_t>(std::popcount(expected ^ found));
    return formatted("{}; at {:#x} it read {:#018x} for {:#018x}, {} off", text, address, found, expected,
                     counted(bits, "bit"));
}

Faults wrong_result_faults(const Hardware& hardware, const Card& card) {
    Faults faults;
    const BurnReport& report = card.tested->burn->report;
    if (report.wrong_words.count > 0) {
        faults.push_back(
            {.summary = formatted("the memory of {} does not keep what is written to it", card.name()),
             .evidence = {{Source::probe,
                           formatted("{} over {}: {}",
                                     report.passes == 1 ? "1 pass" : formatted("{} passes", report.passes),
                                     human_bytes(report.tested_bytes), describe_wrong_words(report.wrong_words))}},
             .advice = retest_advice});
    }
    append(faults, wrong_arithmetic(card));
    if (const HostLink* link = host_link_of(*hardware.machine->test, *card.tested)) {
        for (const auto& [measure, transfer] :
             {std::pair(Measure::to_gpu, &link->to_gpu), std::pair(Measure::to_host, &link->to_host)}) {
            if (transfer->wrong_words.count == 0) continue;
            faults.push_back(
                {.summary = formatted("copies between the host and {} arrive damaged", card.name()),
                 .evidence = {{Source::probe,
                               formatted("{}: {}", describe(measure), describe_wrong_words(transfer->wrong_words))}},
                 .advice = "if `cuwhy test` still fails, reseat the card and its riser, and test the host's memory"});
        }
    }
    if (!faults.empty()) append(faults.front().evidence, signs_of_strain(hardware, card));
    return faults;
}

}  // namespace cuwhy

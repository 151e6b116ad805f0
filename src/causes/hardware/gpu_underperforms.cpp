#include "analysis/hardware/faults.hpp"
#include "causes/cause.hpp"

namespace cuwhy::causes::gpu_underperforms {
namespace {

Findings rule(const Hardware& hardware) {
    return judge_cards(hardware, Id::gpu_underperforms, nullptr);
}

}  // namespace

constexpr Cause cause{
    .title = "A GPU or one of its links is slower than it should be",
    .symptoms = "One rank is always the last, or a job is slower on one node, with no error.",
    .explanation =
        "`cuwhy test` measured the memory, the arithmetic or a link well below what the card's clocks, bus and link "
        "allow, or below others of its kind. Heat, a power supply, memory errors or a bad link can each do this.",
    .remedy =
        "Deal with any reason that the report gives. Otherwise reset the GPU, test again, and have it serviced if it "
        "stays slow.",
    .quiet_when =
        "The GPU is busy, shared, a MIG instance or a vGPU, or its power cap or chosen clocks held it back. Its speed "
        "is "
        "then listed as unchecked.",
    .on_hardware = rule,
};

}  // namespace cuwhy::causes::gpu_underperforms

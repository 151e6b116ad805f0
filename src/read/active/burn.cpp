#include <cmath>
#include <map>

#include "kernels/ptx.hpp"
#include "kernels/sums.hpp"
#include "read/active/bodies.hpp"
#include "read/active/sensors.hpp"

namespace cuwhy {
namespace {

namespace cu = nvidia::cu;

/// A stage must last some tenths of a second, or NVML would still tell of the one before.
constexpr double round_seconds = 2;
constexpr double memory_share = 0.35;
/// However short the test, so that no stage is judged by one timing.
constexpr int fewest_timings = 3;
/// Enough waves that no SM is left out, and that the last one hardly shows in the time.
constexpr std::uint64_t blocks_per_sm = 240;

struct ArithmeticStage {
    Measure measure;
    const char* step;
    double share;  ///< of a round
    kernels::Problem (*problem)(std::uint32_t seed);
    cu::Handle kernel;
    kernels::Marks marks{};
};

ArithmeticTrial trial_of(const ArithmeticStage& stage) {
    ArithmeticTrial trial{stage.measure, stage.marks.blocks, static_cast<unsigned>(stage.marks.sms.size()), {}};
    for (const auto& [sm, wrong] : stage.marks.wrong) {
        trial.wrong.push_back({sm == kernels::Marks::no_sm ? std::nullopt : std::optional(sm), wrong.blocks,
                               wrong.expected, wrong.found});
    }
    return trial;
}

class Burn {
public:
    Burn(Reporter<BurnReport>& reporter, Calls cuda, const TestGpu& gpu, const Sensors& sensors,
         const TestedGpu& subject)
        : reporter_(&reporter),
          report_(&reporter.report()),
          cuda_(cuda),
          gpu_(&gpu),
          sensors_(&sensors),
          subject_(&subject) {}

    void run(Deadline end) {
        report_->design = gpu_->design();
        report_->is_virtual = sensors_->is_virtual();
        load_kernels();
        look_around();
        if (may_go_on()) take_memory();
        while (may_go_on()) {
            const double left = std::max(0.0, seconds_between(Clock::now(), end));
            const double rounds_left = std::max(1.0, std::round(left / round_seconds));
            const Deadline start = Clock::now();
            double share = memory_share;
            const auto stage_end = [&] {
                const std::chrono::duration<double> offset(share / total_share_ * left / rounds_left);
                return start + std::chrono::duration_cast<Clock::duration>(offset);
            };
            test_memory(stage_end());
            for (auto& stage : stages_) {
                share += stage.share;
                test_arithmetic(stage, stage_end());
            }
            if (may_go_on()) ++report_->rounds;
            if (rounds_left == 1) break;
        }
        update_report();
    }

private:
    [[nodiscard]] bool may_go_on() const { return cuda_.ok() && (subject_->is_forced || !report_->met_others); }

    [[nodiscard]] cu::Handle load_tensor_module() const {
        cu::Handle module = nullptr;
        // The first drivers for Hopper cannot compile its own module.
        if (subject_->device.capability == 90 && cuda_.ok() &&
            cuda_.code_of(cu::module_load_data, &module, kernels::ptx::tensor_sm90) == cu::success)
            return module;
        return gpu_->load(kernels::ptx::tensor_sm70);
    }

    void load_kernels() {
        reporter_->step("compiling the kernels");
        const cu::Handle module = gpu_->load(kernels::ptx::arithmetic);
        stages_ = {{Measure::integer, "testing integer arithmetic", 0.12, kernels::integer_problem,
                    gpu_->kernel(module, "cuwhy_integer")},
                   {Measure::fp32, "testing FP32 arithmetic", 0.18, kernels::fp32_problem,
                    gpu_->kernel(module, "cuwhy_fp32")}};
        if (subject_->device.capability >= 70) {
            stages_.push_back({Measure::tensor, "testing the tensor cores", 0.35, kernels::tensor_problem,
                               gpu_->kernel(load_tensor_module(), "cuwhy_tensor")});
        }
        for (const auto& stage : stages_) total_share_ += stage.share;
        sums_.resize(std::max(1U, report_->design.sms) * blocks_per_sm);
        sums_region_ = gpu_->allocate(std::span(sums_).size_bytes());
        constexpr std::uint64_t largest_inputs = 8192;
        inputs_ = gpu_->allocate(largest_inputs);
    }

    void take_memory() {
        reporter_->step("allocating the memory");
        const GpuMemory memory = gpu_->memory();
        report_->total_bytes = memory.total;
        // The driver needs a little; a neighbour, or the host whose memory it is, may want to grow.
        const bool is_ours_alone = subject_->shared_because.empty() && !report_->design.is_integrated;
        const std::uint64_t spared = is_ours_alone ? (memory.total / 256) + (16 * mebibyte) : memory.free / 4 * 3;
        std::uint64_t wanted = (memory.free - std::min(memory.free, spared)) / mebibyte;
        int code = cu::out_of_memory;
        for (std::uint64_t piece = wanted; cuda_.ok() && piece > 0; piece = std::min(piece, wanted)) {
            Region region{0, piece * mebibyte};
            code = cuda_.code_of(cu::memory_allocate, &region.start, region.bytes);
            if (code == cu::out_of_memory) {
                piece /= 2;
            } else if (code == cu::success) {
                regions_.push_back(region);
                report_->tested_bytes += region.bytes;
                wanted -= piece;
            } else {
                break;
            }
        }
        if (regions_.empty() || code != cu::out_of_memory) cuda_.note(cu::memory_allocate.name, code);
        for (const Region& region : regions_) gpu_->fill(region, kernels::pattern_of_pass(0));
    }

    void time(Measure measure, double amount, const std::function<void()>& queue) {
        Reading reading;
        const double seconds = gpu_->time(queue, [&] {
            reading = sensors_->read();
            look_around();
        });
        if (cuda_.ok()) timings_[measure].add(amount / seconds, reading);
    }

    /// These queries are slower, and their answers change slowly.
    void look_around() {
        if (Clock::now() < next_look_) return;
        next_look_ = after_seconds(0.25);
        sensors_->update(report_->strain);
        if (!subject_->is_mig && sensors_->sees_others()) report_->met_others = true;
    }

    /// A pass ends by writing, so that the memory has to keep its pattern through the other stages.
    void test_memory(Deadline end) {
        const auto bytes = static_cast<double>(report_->tested_bytes);
        for (int done = 0; may_go_on() && (done < fewest_timings || Clock::now() < end); ++done) {
            reporter_->step("testing the memory");
            time(Measure::memory_read, bytes, [&] {
                for (const Region& region : regions_) gpu_->verify(region, kernels::pattern_of_pass(report_->passes));
            });
            gpu_->collect(report_->wrong_words);
            if (cuda_.ok()) ++report_->passes;
            time(Measure::memory_write, bytes, [&] {
                for (const Region& region : regions_) gpu_->fill(region, kernels::pattern_of_pass(report_->passes));
            });
        }
        update_report();
    }

    void test_arithmetic(ArithmeticStage& stage, Deadline end) {
        if (!may_go_on()) return;
        reporter_->step(stage.step);
        const kernels::Problem problem = stage.problem(static_cast<std::uint32_t>(report_->rounds));
        cuda_(cu::copy_to_device, inputs_.start, problem.inputs.data(), std::span(problem.inputs).size_bytes());
        for (int done = 0; may_go_on() && (done < fewest_timings || Clock::now() < end); ++done) {
            cuda_(cu::set_bytes, sums_region_.start, 0, sums_region_.bytes);
            time(stage.measure, problem.operations * static_cast<double>(sums_.size()),
                 [&] { gpu_->launch(stage.kernel, sums_.size(), sums_region_.start, inputs_.start, problem.rounds); });
            if (cuda_(cu::copy_to_host, sums_.data(), sums_region_.start, sums_region_.bytes))
                stage.marks.add(sums_, problem.answer);
        }
        update_report();
    }

    void update_report() {
        report_->rates.clear();
        for (const auto& [measure, timings] : timings_) {
            const Rate& rate = report_->rates.emplace_back(timings.rate(measure));
            report_->strain.slowdowns |= rate.clock_reasons.value_or(0) & nvidia::nvml::clocks::slowdowns;
        }
        report_->arithmetic.clear();
        for (const auto& stage : stages_) {
            if (stage.marks.blocks > 0) report_->arithmetic.push_back(trial_of(stage));
        }
    }

    Reporter<BurnReport>* reporter_;
    BurnReport* report_;
    Calls cuda_;
    const TestGpu* gpu_;
    const Sensors* sensors_;
    const TestedGpu* subject_;
    std::vector<ArithmeticStage> stages_;
    double total_share_ = memory_share;
    std::vector<Region> regions_;
    Region inputs_;
    Region sums_region_;
    std::vector<kernels::BlockSum> sums_;
    std::map<Measure, Timings> timings_;
    Deadline next_look_;
};

}  // namespace

void burn_gpu(Reporter<BurnReport>& reporter, const TestLibraries& libraries, const TestedGpu& gpu, Deadline end) {
    const int ordinal = show_only({gpu}).front();
    const Sensors sensors(start_test_nvml(reporter, libraries.nvml), gpu.uuid);
    const Calls cuda = start_test_cuda(reporter, libraries.cuda);
    reporter.step("making a context");
    const TestGpu context(cuda, ordinal);
    if (!cuda.ok()) return;
    Burn(reporter, cuda, context, sensors, gpu).run(end);
    reporter.step("reading the ECC counts");
    sensors.update(reporter.report().strain);
}

}  // namespace cuwhy

#pragma once

#include "commands/shared.hpp"

/// How `check` and `test` report on a machine.
namespace cuwhy {

struct MachineReportOptions {
    SettingsOptions settings;
    OutputOptions output;
    std::string termination_log;
    bool verbose = false;
    bool unmasked = false;
};

std::vector<Option> machine_report_options(MachineReportOptions& options);
/// Judges it and writes the report. Gives the exit status.
Result<int> report_on(Machine machine, const Policy& policy, const MachineReportOptions& options);

}  // namespace cuwhy

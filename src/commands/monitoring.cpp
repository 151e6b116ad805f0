#include "commands/monitoring.hpp"

#include <fcntl.h>

#include "base/files.hpp"
#include "base/output_file.hpp"

namespace cuwhy {

double default_timeout(const OutputOptions& output) {
    constexpr double within_npd_limit = 4;  // it kills a plugin after 5 s
    return output.is("npd") ? within_npd_limit : CollectOptions{}.timeout_seconds;
}

std::optional<MonitorReport> monitor_report(const OutputOptions& output, const Diagnosis& diagnosis,
                                            std::string_view headline) {
    if (output.is("nagios")) return nagios_report(diagnosis, headline);
    if (output.is("npd")) return npd_report(diagnosis, headline);
    return std::nullopt;
}

std::optional<int> tell_monitor_of_failure(const Strings& arguments, std::string_view message) {
    for (std::size_t at = 0; at < arguments.size(); ++at) {
        const std::string option =
            at > 0 && arguments[at - 1] == "--format" ? "--format=" + arguments[at] : arguments[at];
        if (option != "--format=nagios" && option != "--format=npd") continue;
        const MonitorReport report = option == "--format=npd" ? npd_failure(message) : nagios_failure(message);
        std::ignore = OutputOptions{}.write(report.text);
        return report.exit_code;
    }
    return std::nullopt;
}

void write_termination_log(const std::string& path, const Diagnosis& diagnosis) {
    // In place, since the kubelet mounts this one file into the container and it cannot be renamed over.
    const auto written = open_output(path, O_CREAT | O_TRUNC).and_then([&](const Descriptor& file) {
        return write_all(file.get(), termination_message(diagnosis), path);
    });
    if (!written) complain(written.error().message);
}

}  // namespace cuwhy

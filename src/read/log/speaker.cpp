#include "read/log/speaker.hpp"

namespace cuwhy::logs {
namespace {

/// One piece of a prefix. The groups are the rank, the pid, the host, the level and the kernel's mark.
constexpr std::string_view prefix_pattern =
    R"(^(?:[^\t]{0,60}\t[^\t]{0,80}\t(?=\d{4}-))?(?:(?|)"
    // torch.distributed, torchrun, Open MPI, and srun --label.
    R"(\[(?i:rank|default) ?[:=]?(\d+)\]:?|\[\d+,(\d+)\]<std...>:| {0,4}(\d{1,5}):(?= |$))"
    // Dates and times.
    R"(|\d[\d/-]{3,9}[ T_]\d\d:\d\d[\d:.,+-]*+Z?:?|\d\d:\d\d:\d\d[\d.,]*+)"
    // Ray and vLLM.
    R"(|\((?:(?!EngineCore_DP0)\w{0,20}?(?:TP|DP|PP|rank=)(\d+))?[^()]{0,60}?pid=(\d+)[^()]{0,60}\))"
    // NCCL, pdsh and syslog.
    R"(|()()([\w.-]{1,63}+)(?::\d+:\d+ \[\d+\]|:(?= \[rank)))"
    R"(|()()[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d ([\w.-]++) (?:()(kernel)|[\w.-]++(?:\[\d+\])?):)"
    // Levels: glog's, and a word.
    R"(|()()()\[?([IWEF])(?:\d{3,4} [\d:.]++ +(?:\d++ )?| )\S+:\d+\])"
    R"(|()()()\[?(?=(\w))(?:INFO|WARNING|WARN|DEBUG|ERROR|CRITICAL|[IWEF](?= \S+:\d+\]))(?:\]|:|(?= )))"
    R"(|()()()()\[ *(\d+\.\d{1,6})\]|\[[^\[\]]{1,100}+\]:?|[-|](?= )|[\w.-]{1,63}+ ++\|(?= |$)|E {3}(?=\w)|>(?=[> ]))"
    R"() ?))";

std::optional<int> number_in_label(std::string_view line, std::string_view lead) {
    const auto start = line.find(lead);
    if (start == std::string_view::npos) return std::nullopt;
    const std::string_view rest = line.substr(start + lead.size(), 8);
    const auto number = contains(rest, "]") ? parse_number(rest.substr(0, rest.find(']'))) : std::nullopt;
    return number >= 0 ? number : std::nullopt;
}

}  // namespace

Speaker speaker_of(std::string_view line) {
    return {number_in_label(line, "[rank"), number_in_label(line, "Rank ")};
}

SpeakerReader::SpeakerReader()
    : prefix_(prefix_pattern),
      rank_(R"((?|\[(?i:rank) ?[:=]?(\d+)\]|\b[Rr]ank (\d+)\]|Worker_?(?:TP|DP|PP)(\d+)|VllmWorker rank=(\d+))"
            R"(| TP(\d+)\]|\[default(\d+)\]|error: \S+: task (\d+):|\brank +: (\d+) \(local|local_rank: (\d+)))"),
      host_(R"((?|(?<![\w.:-])([A-Za-z0-9][\w.-]{0,62}):\d+:\d+ \[\d+\] |error: ([\w.-]{1,63}): tasks? \d)"
            R"(|\d\d:\d\d:\d\d\S* ([A-Za-z][\w.-]{0,62}) kernel: ))"),
      // ISO 8601, then glog's and vLLM's month and day.
      time_(R"((?|\b\d{4}[-/](\d\d)[-/](\d\d)[ T]|\b[IWEF](\d\d?)(\d\d) |[A-Z] (\d\d)-(\d\d) ))"
            R"((\d\d):(\d\d):(\d\d)(?:[.,](\d{3}))?)"),
      file_rank_(
          R"((?|(?i:(?<![a-z])(?<!lora.)rank)[_.-]?(\d{1,6})(?:\.\w+)*(?:/[^/]*)?$|/attempt_\d+/(\d{1,6})/[^/]*$))") {}

Prefix SpeakerReader::prefix(std::string_view line) const {
    Prefix prefix;
    std::string_view rest = line;
    bool is_labelled = false;
    // One piece at a time, since a repeated group keeps only its last captures.
    while (!rest.empty() && prefix_.test(rest) && !prefix_.group(rest, 0).empty()) {
        // After PyTorch's own label, "[Rank 1]" counts within a process group.
        const bool is_in_group = is_labelled && rest.starts_with("[Rank ");
        is_labelled = is_labelled || rest.starts_with("[rank");
        if (const auto rank = prefix_.group(rest, 1); !rank.empty() && !is_in_group) {
            // After a program's own tag, "3:" is no label of srun's but a number of that program's.
            const bool is_bare = is_digit(trim(rest).front());
            if (!is_bare || !contains(line.substr(0, line.size() - rest.size()), "]")) prefix.rank = parse_number(rank);
        }
        if (const auto pid = prefix_.group(rest, 2); !pid.empty()) prefix.process = parse_number(pid).value_or(0);
        if (const auto host = prefix_.group(rest, 3); !host.empty()) prefix.host = host;
        if (const auto level = prefix_.group(rest, 4); !level.empty()) prefix.level = level.front();
        prefix.is_kernels = prefix.is_kernels || !prefix_.group(rest, 5).empty();
        rest.remove_prefix(prefix_.group(rest, 0).size());
    }
    prefix.indent = std::min(rest.find_first_not_of(" \t"), rest.size());
    prefix.body = rest.substr(prefix.indent);
    return prefix;
}

Who SpeakerReader::named_in(std::string_view line) const {
    Who who;
    if (rank_.test(line)) who.rank = parse_number(rank_.group(line, 1));
    if (host_.test(line)) who.host = host_.group(line, 1);
    return who;
}

std::optional<double> SpeakerReader::time(std::string_view line) const {
    if (!time_.test(line)) return std::nullopt;
    const auto part = [&](std::size_t number) { return parse_number(time_.group(line, number)).value_or(0); };
    const int day = (part(1) * 31) + part(2);
    return (((((day * 24.0) + part(3)) * 60) + part(4)) * 60) + part(5) + (part(6) / 1000.0);
}

std::optional<int> SpeakerReader::rank_of_file(std::string_view path) const {
    return file_rank_.test(path) ? parse_number(file_rank_.group(path, 1)) : std::nullopt;
}

}  // namespace cuwhy::logs

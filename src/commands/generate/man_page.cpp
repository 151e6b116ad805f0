#include "base/format.hpp"
#include "commands/generate/generators.hpp"

namespace cuwhy {
namespace {

/// Safe at the start of a line, and typeset so that it can be pasted into a shell.
std::string roff(std::string_view text) {
    std::string escaped = text.starts_with('.') ? "\\&" : "";
    for (const char c : text) {
        switch (c) {
            case '\\':
                escaped += "\\e";
                break;
            case '-':
                escaped += "\\-";
                break;
            case '\'':
                escaped += "\\(aq";
                break;
            case '`':
                escaped += "\\(ga";
                break;
            case '~':
                escaped += "\\(ti";
                break;
            default:
                escaped += c;
        }
    }
    return escaped;
}

std::string bold(std::string_view text) {
    return formatted("\\fB{}\\fR", roff(text));
}

std::string italic(std::string_view text) {
    return formatted("\\fI{}\\fR", roff(text));
}

std::string entry(std::string_view term, std::string_view meaning) {
    return formatted(".TP\n{}\n{}\n", term, roff(meaning));
}

std::string synopsis(const Command& command) {
    std::string line = bold("cuwhy " + command.name) + " [" + italic("OPTION") + "...]";
    for (const auto& option : command.options) {
        if (option.is_positional())
            line += formatted(" [{}{}]", italic(option.value_name), option.repeats() ? "..." : "");
    }
    if (command.program == nullptr) return line;
    const std::string program = bold("--") + " " + italic("COMMAND") + "...";
    return line + (command.is_wrapper ? " " + program : " [" + program + "]");
}

std::string section(const Command& command) {
    std::string text = formatted(".SS {}\n{}.\n", command.name, roff(command.summary));
    for (const auto& option : command.options) {
        if (option.is_hidden()) continue;
        Strings names;
        for (const auto name : split(option.names, ',')) names.push_back(bold(name));
        const std::string value = option.takes_value() ? " " + italic(option.value_name) : "";
        text += entry(option.is_positional() ? value.substr(1) : join(names, ", ") + value, option.help);
    }
    text += ".PP\nExamples:\n.RS\n.EX\n";
    for (const auto& example : command.examples) text += roff(example) + "\n";
    return text + ".EE\n.RE\n";
}

}  // namespace

std::string man_page(std::span<const Command> commands) {
    Strings synopses;
    std::string sections;
    for (const auto& command : commands) {
        synopses.push_back(synopsis(command));
        sections += section(command);
    }
    std::string statuses;
    for (const auto& [code, meaning] : exit_statuses) statuses += entry(bold(std::to_string(code)), meaning);
    return formatted(
        ".TH CUWHY 1 \"\" \"cuwhy " CUWHY_VERSION
        "\" \"User Commands\"\n.nh\n.ad l\n"
        ".SH NAME\ncuwhy \\- {}\n"
        ".SH SYNOPSIS\n{}\n"
        ".SH DESCRIPTION\ncuwhy needs no root, no CUDA toolkit and no network. With no command, it runs {}.\n"
        ".SH COMMANDS\n{}"
        ".SH \"EXIT STATUS\"\n{}.PP\n{} and {} exit as the program did, or with 125 to 127 as env(1) does. Hooks and "
        "the "
        "nagios and npd formats use their consumer's codes.\n"
        ".SH ENVIRONMENT\n{}{}{}"
        ".SH FILES\n{}{}"
        ".SH \"SEE ALSO\"\n{}, nvidia\\-smi(1)\n",
        tagline, join(synopses, "\n.br\n"), bold(commands.front().name), sections, statuses, bold("run"),
        bold("fix -- COMMAND"), entry(bold("CUWHY_CONFIG"), "The settings file, unless --config names one"),
        entry(bold("NO_COLOR"), "Switches colour off"), entry(bold("TMPDIR"), "Where run keeps its records"),
        entry(italic("/etc/cuwhy.toml"), "Settings; none are needed"),
        entry(italic("~/.cache/cuwhy"), "The folders of links that fix makes"), bold("cuwhy causes"));
}

}  // namespace cuwhy

#include "read/log/python_syntax.hpp"

namespace cuwhy::logs {

PythonSyntax::PythonSyntax()
    : frame_(R"x((?|File "([^"]+)", line (\d+)(?:,? in (\S+))?)x"
             R"(|^(?:File|Cell|Input) (In ?\[\d+\]|\S+?)(?:(?::|, line )(\d+))?(?:, in ([^\s(]+).*)?$)"
             R"(|^(<ipython-input-\S+>|\S+\.py) in ()([^\s(]+)(?:\(.*| line: \d+>\(\))?$)"
             R"(|^(?:\xe2\x94\x82 )?(\S+\.py):(\d+):?(?: in (\S+))?(?: \xe2\x94\x82)?$))"),
      listing_(R"(^(?:(-+>|\xe2\x94\x82 \xe2\x9d\xb1) ?(\d+)|\d+(?: |$)|\xe2\x94\x82|\(\.\.\.))"),
      exception_(
          R"((?:^|(?<=[ \]:]))((?:[A-Za-z_]\w*+\.)*+(?:_?[A-Za-z]\w*?(?:Error|Exception)|Exception|KeyboardInterrupt)"
          R"(|SystemExit|StopIteration))(?:\(\w+\))?(?:: |:?$))"),
      unusual_exception_(R"(^((?:[A-Za-z_]\w*\.)+\w+|[A-Z][a-z]+[A-Z]\w+)(?:: |$))"),
      chain_(R"(During handling of the above exception|above exception was the direct cause|Original Traceback)"
             R"(|^-- Process \d+ terminated with|^Traceback of TorchScript)"),
      library_(R"((?:site|dist)-packages|[/\\]lib(?:64)?[/\\](?:python|pypy)\d|[/\\]Lib[/\\]|^<(?!ipython|stdin))"
               R"(|[/\\](?:bin|Scripts)[/\\][\w-]+$|torchinductor_|huggingface[/\\]modules|\.(?:pyx|pxi)$)"
               R"(|\.egg[/\\]|__autograph_generated|^code/__torch__|debugpy|pydev)") {}

PythonLine PythonSyntax::read(std::string_view body) const {
    using Kind = PythonLine::Kind;
    const auto line_of = [](Kind kind, std::string_view name = "", std::string_view file = "",
                            std::string_view line = "") {
        return PythonLine{kind, std::string(name), std::string(file), parse_number<std::uint64_t>(line).value_or(0)};
    };
    if (chain_.test(body)) return line_of(Kind::chain);
    if (contains(body, "Traceback (most recent call last)")) return line_of(Kind::header);
    if (body.starts_with("Current thread 0x")) return line_of(Kind::stack_header);
    if (body.starts_with("Exception ignored ")) return line_of(Kind::ignored);
    if (frame_.test(body) && (!frame_.group(body, 2).empty() || !frame_.group(body, 3).empty()))
        return line_of(Kind::frame, frame_.group(body, 3), frame_.group(body, 1), frame_.group(body, 2));
    if (listing_.test(body))
        return line_of(listing_.group(body, 1).empty() ? Kind::listing : Kind::arrow, "", "", listing_.group(body, 2));
    if (exception_.test(body)) {
        const std::string_view type = exception_.group(body, 1);
        // nccl's and cuda's own results are named alike, but in camel case.
        const char initial = type[type.rfind('.') + 1];
        if (initial < 'a' || initial > 'z')
            return line_of(type.data() == body.data() ? Kind::exception : Kind::embedded_exception, type);
    }
    if (unusual_exception_.test(body)) return line_of(Kind::unusual_exception, unusual_exception_.group(body, 1));
    return {};
}

}  // namespace cuwhy::logs

#include "fuzz.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "report/json.hpp"
#include "report/markdown.hpp"
#include "report/monitors.hpp"
#include "report/text.hpp"

namespace cuwhy::fuzz {

void require(bool condition, std::string_view promise) {
    if (condition) return;
    std::cerr << "broken: " << promise << '\n';
    std::abort();
}

void touch(std::string_view bytes) {
    [[maybe_unused]] const volatile std::uint64_t sum = stable_hash(bytes);
}

void require_inert(std::string_view screen) {
    const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; };
    require(std::ranges::none_of(screen, is_control), "text has no control characters");
}

void render(const Diagnosis& diagnosis) {
    require_inert(explain_text(diagnosis, {.verbose = true}));
    require_inert(explain_markdown(diagnosis));
    require_inert(diagnosis_json(diagnosis));
    require_inert(nagios_report(diagnosis, "").text);
    require_inert(npd_report(diagnosis, "").text);
    require_inert(termination_message(diagnosis));
}

}  // namespace cuwhy::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    cuwhy::fuzz::feed({reinterpret_cast<const char*>(data), size});
    return 0;
}

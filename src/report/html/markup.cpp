#include "report/html/markup.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace cuwhy::html {

Markup::Markup(std::string_view text) {
    for (const char c : printable(text)) {
        if (c == '&' || c == '<' || c == '>' || c == '"') {
            source_ += formatted("&#{};", static_cast<int>(c));
        } else {
            source_ += c;
        }
    }
}

Markup element(const char* tag, const Markup& content, const std::vector<Attribute>& attributes) {
    Markup whole;
    whole.source_ = std::string("<") + tag;
    for (const auto& [name, value] : attributes) {
        if (!value.empty()) whole.source_ += formatted(R"( {}="{}")", name, Markup(value).source_);
    }
    whole.source_ += ">" + content.source_ + "</" + tag + ">";
    return whole;
}

Markup classed(const char* tag, std::string classes, const Markup& content) {
    return element(tag, content, {{"class", std::move(classes)}});
}

Markup section(std::string_view title, const Markup& content) {
    return content.empty() ? content : element("section", element("h2", title) + content);
}

Markup folded(const Markup& title, const Markup& content, bool is_open) {
    return element("details", element("summary", title) + content, {{"open", is_open ? "open" : ""}});
}

Markup key_entry(std::string classes, const Markup& name, const Markup& meaning) {
    return element("li", classed("i", std::move(classes), {}) + element("b", name) + ": " + meaning);
}

Markup definition(const Markup& label, const Markup& value) {
    return element("dt", label) + element("dd", value);
}

Markup table(const Markup& headings, const Markup& rows, std::string classes) {
    const Markup content = element("thead", element("tr", headings)) + element("tbody", rows);
    return element("div", classed("table", std::move(classes), content), {{"class", "scrolls"}, {"tabindex", "0"}});
}

}  // namespace cuwhy::html

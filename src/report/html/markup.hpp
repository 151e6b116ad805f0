#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuwhy::html {

struct Attribute {
    const char* name;
    std::string value;
};

/// A piece of a page. Any string that is turned into one is escaped, so text cannot become markup by a slip.
class Markup {
public:
    Markup() = default;
    Markup(std::string_view text);
    Markup(const std::string& text) : Markup(std::string_view(text)) {}
    Markup(const char* text) : Markup(std::string_view(text)) {}

    Markup& operator+=(const Markup& more) {
        source_ += more.source_;
        return *this;
    }
    friend Markup operator+(Markup first, const Markup& second) { return std::move(first += second); }
    friend Markup element(const char* tag, const Markup& content, const std::vector<Attribute>& attributes);

    [[nodiscard]] bool empty() const { return source_.empty(); }
    [[nodiscard]] const std::string& source() const { return source_; }

private:
    std::string source_;
};

/// Attributes without a value are left out.
Markup element(const char* tag, const Markup& content, const std::vector<Attribute>& attributes = {});
Markup classed(const char* tag, std::string classes, const Markup& content);
/// Empty if its content is.
Markup section(std::string_view title, const Markup& content);
Markup folded(const Markup& title, const Markup& content, bool is_open = false);
/// A line of the key to a grid, whose cells of that class have this meaning.
Markup key_entry(std::string classes, const Markup& name, const Markup& meaning);
/// A label and its value, for a <dl>.
Markup definition(const Markup& label, const Markup& value);
/// It scrolls by itself where the screen is too narrow.
Markup table(const Markup& headings, const Markup& rows, std::string classes = "");

}  // namespace cuwhy::html

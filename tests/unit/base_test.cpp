#include <gtest/gtest.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace cuwhy {
namespace {

TEST(Printable, KeepsTextAndSpellsOutTheRest) {
    EXPECT_EQ(printable("größe 日本 \xf0\x9f\x99\x82"), "größe 日本 \xf0\x9f\x99\x82");
    EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
    EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");  // the one-character form of an escape
    EXPECT_EQ(printable("\xff\xc0\xaf\xe6\x97"), "\\xff\\xc0\\xaf\\xe6\\x97");
}

TEST(ShellQuoted, QuotesOnlyWhatMustBe) {
    EXPECT_EQ(shell_quoted("/usr/lib:/opt/a-1"), "/usr/lib:/opt/a-1");
    EXPECT_EQ(shell_quoted(""), "''");
    EXPECT_EQ(shell_quoted("it's $(here)"), R"('it'\''s $(here)')");
}

TEST(ParseNumber, TakesOnlyAWholeNumber) {
    EXPECT_EQ(parse_number(" 12\n"), 12);
    EXPECT_EQ(parse_number("0x10de", 16), 0x10de);
    EXPECT_EQ(parse_number("12a"), std::nullopt);
    EXPECT_EQ(parse_number(""), std::nullopt);
    EXPECT_EQ(parse_number("99999999999"), std::nullopt);
}

TEST(AsUtf8, ConvertsBothByteOrders) {
    using namespace std::string_view_literals;
    EXPECT_EQ(as_utf8("\xff\xfez\0\xf6\0\x3d\xd8\x42\xde"sv), "zö\xf0\x9f\x99\x82");
    EXPECT_EQ(as_utf8("\xfe\xff\0z\x65\xe5"sv), "z日");
    EXPECT_EQ(as_utf8("\xef\xbb\xbfz"), "z");
}

}  // namespace
}  // namespace cuwhy

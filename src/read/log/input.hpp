#pragma once

#include <functional>
#include <memory>

#include "base/result.hpp"
#include "base/text.hpp"

struct archive;

namespace cuwhy::logs {

/// One file's text, in UTF-8 or UTF-16, read a piece at a time.
class InputFile {
public:
    /// `outermost` is the archive that reads the file on disk, which has already given `unpacked_before` bytes.
    InputFile(archive* source, std::string name, archive* outermost, std::uint64_t unpacked_before)
        : source_(source), name_(std::move(name)), outermost_(outermost), unpacked_before_(unpacked_before) {}

    /// Appends pieces, as UTF-8, until the text has at least that size. False at the end.
    Result<bool> read_up_to(std::string& text, std::size_t size);

    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }
    /// Whether packed data ended early or was damaged after a good start.
    [[nodiscard]] bool was_cut_short() const { return cut_short_; }

private:
    Result<bool> read_more(std::string& text);
    [[nodiscard]] Result<> refuse_if_too_long() const;

    archive* source_;
    std::string name_;
    archive* outermost_;
    std::uint64_t unpacked_before_;
    std::string undecoded_;  ///< of UTF-16, from its byte-order mark on
    bool has_ended_ = false;
    std::uint64_t bytes_read_ = 0;
    bool cut_short_ = false;
};

/// What could not be read.
struct InputGap {
    enum class Kind : std::uint8_t { empty, binary, unreadable, cut_short };
    Kind kind;
    std::string message;
    bool was_named;  ///< and not merely found in a folder or an archive
};

struct InputVisitor {
    /// Gets each text file with its first piece.
    std::function<Result<>(InputFile& file, std::string start)> on_text;
    std::function<void(InputGap gap)> on_gap;
    /// Whether a file that starts so goes to `on_text` as it is, even if it is binary.
    bool (*is_wanted)(std::string_view start) = nullptr;
};

/// Goes through a file, a folder or an archive, `-` being standard input. It fails only if there is no such path.
Result<> visit_input(const std::string& path, const InputVisitor& visitor);

}  // namespace cuwhy::logs

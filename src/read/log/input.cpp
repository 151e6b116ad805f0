#include "read/log/input.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/paths.hpp"

namespace cuwhy::logs {
namespace {

constexpr std::size_t piece_of_input = std::size_t{128} * 1024;
constexpr int deepest_folder = 32;
constexpr std::size_t most_files = 200'000;

using Archive = std::unique_ptr<archive, decltype(&archive_read_free)>;

Archive new_archive() {
    Archive reader(archive_read_new(), archive_read_free);
    for (const auto support :
         {archive_read_support_filter_gzip, archive_read_support_filter_xz, archive_read_support_filter_zstd,
          archive_read_support_filter_bzip2, archive_read_support_format_tar, archive_read_support_format_zip,
          archive_read_support_format_raw, archive_read_support_format_empty})
        support(reader.get());
    return reader;
}

std::string damage_of(archive* reader, const std::string& name) {
    if (const int code = archive_errno(reader); code == EIO || code == EISDIR || code == EBADF)
        return name + ": " + system_message(code);
    const std::string_view packing =
        archive_filter_code(reader, 0) > ARCHIVE_FILTER_NONE ? archive_filter_name(reader, 0) : "packed";
    const char* reason = archive_error_string(reader);
    return formatted("{}: damaged {} data ({})", name, packing,
                     std::string_view(reason != nullptr ? reason : "it ends early"));
}

bool is_binary(std::string_view start) {
    start = start.substr(0, 16384);
    // NUL bytes prove nothing: a log that was truncated while open has long runs of them.
    const auto is_odd = [](char c) { return c > 0 && c < ' ' && (c < '\a' || c > '\r') && c != '\x1b'; };
    const auto others = std::ranges::count_if(start, [](char c) { return c != 0; });
    return start.starts_with("\177ELF") || std::ranges::count_if(start, is_odd) * 25 > others;
}

/// Checkpoints can be zip files or start with JSON, and would take minutes to go through.
bool is_named_as_data(std::string_view name) {
    constexpr auto endings =
        std::to_array<std::string_view>({".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".npz", ".npy", ".distcp",
                                         ".keras", ".gguf", ".whl", ".parquet", ".arrow"});
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

/// Only the start of such a file is looked at, in case it is a flight-recorder dump.
bool is_named_as_pickle(std::string_view name, bool was_named) {
    return !was_named && name.ends_with(".pkl");
}

/// Source code and manuals only talk about errors.
bool is_named_as_source(std::string_view name) {
    constexpr auto endings =
        std::to_array<std::string_view>({".py", ".cu", ".cuh", ".cpp", ".cc", ".c", ".h", ".hpp", ".sh", ".md", ".rst",
                                         ".toml", ".yaml", ".yml", ".patch"});
    return std::ranges::any_of(endings, [&](std::string_view ending) { return name.ends_with(ending); });
}

/// One such as /dev/zero or /dev/kmsg never ends. A terminal does, and /dev/null is merely empty.
bool is_endless_device(int descriptor) {
    struct stat status{};
    return fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev != makedev(1, 3) &&
           isatty(descriptor) == 0;
}

class InputWalker {
public:
    explicit InputWalker(const InputVisitor& visitor) : visitor_(&visitor) {}

    void read_descriptor(int descriptor, const std::string& name, bool was_named) {
        if (is_endless_device(descriptor))
            return gap(InputGap::Kind::unreadable, name + ": a device, not a log", was_named);
        const Archive reader = new_archive();
        outermost_ = reader.get();
        unpacked_before_ = 0;
        if (archive_read_open_fd(reader.get(), descriptor, piece_of_input) != ARCHIVE_OK)
            return gap(InputGap::Kind::unreadable, damage_of(reader.get(), name), was_named);
        read_entries(reader.get(), name, was_named, 0);
    }

    /// Links to folders are not followed, so it cannot go round in circles.
    void read_folder(const std::string& folder, int depth) {
        const auto names = list_folder(folder);
        if (!names) return gap(InputGap::Kind::unreadable, names.error().message, false);
        for (const auto& name : *names) {
            const std::string path = join_path(folder, name);
            struct stat status{};
            if (name == ".git" || name == "site-packages" || lstat(path.c_str(), &status) != 0) continue;
            if (S_ISDIR(status.st_mode) && depth < deepest_folder) read_folder(path, depth + 1);
            if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || !admits(path)) continue;
            if (const auto file = open_for_reading(path)) {
                read_descriptor(file->get(), path, false);
            } else {
                gap(InputGap::Kind::unreadable, file.error().message, false);
            }
        }
    }

private:
    void gap(InputGap::Kind kind, std::string message, bool was_named) const {
        visitor_->on_gap({kind, std::move(message), was_named});
    }

    bool admits(const std::string& name) {
        if (++files_ == most_files)
            gap(InputGap::Kind::unreadable, formatted("{}: only the first {} files are read", name, most_files), false);
        if (files_ >= most_files) return false;
        if (!is_named_as_data(name) && !is_named_as_source(name)) return true;
        gap(InputGap::Kind::binary, name, false);
        return false;
    }

    void read_entries(archive* reader, const std::string& name, bool was_named, int depth) {
        archive_entry* entry = nullptr;
        for (bool is_first = true; files_ < most_files; is_first = false) {
            const int status = archive_read_next_header(reader, &entry);
            if (status == ARCHIVE_EOF && is_first) gap(InputGap::Kind::empty, name + ": it is empty", was_named);
            if (status == ARCHIVE_EOF) return;
            if (status < ARCHIVE_WARN) return gap(InputGap::Kind::unreadable, damage_of(reader, name), was_named);
            if (archive_format(reader) == ARCHIVE_FORMAT_RAW) return read_text(reader, name, was_named);
            if (is_named_as_pickle(name, was_named)) return gap(InputGap::Kind::binary, name, false);
            const char* inner = archive_entry_pathname(entry);
            const std::string path = join_path(name, inner != nullptr ? inner : "?");
            if (archive_entry_filetype(entry) != AE_IFREG || !admits(path)) continue;
            if (depth > 0) {
                read_text(reader, path, false);
            } else {
                read_member(reader, path);
            }
        }
    }

    /// A member may be packed in its turn, as rotated logs are.
    void read_member(archive* outer, const std::string& name) {
        struct Member {
            archive* outer;
            std::vector<char> buffer = std::vector<char>(piece_of_input);
        } member{outer};
        const auto read = [](archive* inner, void* data, const void** bytes) {
            auto& source = *static_cast<Member*>(data);
            *bytes = source.buffer.data();
            const la_ssize_t got = archive_read_data(source.outer, source.buffer.data(), source.buffer.size());
            if (got < 0) archive_copy_error(inner, source.outer);
            return got;
        };
        const Archive reader = new_archive();
        if (archive_read_open(reader.get(), &member, nullptr, read, nullptr) != ARCHIVE_OK)
            return gap(InputGap::Kind::unreadable, damage_of(reader.get(), name), false);
        read_entries(reader.get(), name, false, 1);
    }

    void read_text(archive* reader, const std::string& name, bool was_named) {
        InputFile file(reader, name, outermost_, unpacked_before_);
        std::string text;
        const Result<bool> more = file.read_up_to(text, piece_of_input);
        if (!more) return gap(InputGap::Kind::unreadable, more.error().message, was_named);
        if (!*more && trim(text).empty()) {
            if (file.was_cut_short()) return gap(InputGap::Kind::unreadable, damage_of(reader, name), was_named);
            return gap(InputGap::Kind::empty, name + ": it is empty", was_named);
        }
        if (text.starts_with("\x1f\x8b"))
            return gap(InputGap::Kind::unreadable, name + ": damaged gzip data", was_named);
        const bool is_wanted = visitor_->is_wanted != nullptr && visitor_->is_wanted(text);
        if (!is_wanted && (is_binary(text) || is_named_as_pickle(name, was_named)))
            return gap(InputGap::Kind::binary, name + ": a binary file, not a log", was_named);
        // Where no line feed ever comes, a carriage return is the line's end and not a progress bar's.
        if (!is_wanted && !*more && !contains(text, "\n")) std::ranges::replace(text, '\r', '\n');
        if (const auto read = visitor_->on_text(file, std::move(text)); !read)
            gap(InputGap::Kind::unreadable, read.error().message, was_named);
        if (file.was_cut_short()) gap(InputGap::Kind::cut_short, name, was_named);
        unpacked_before_ += file.bytes_read();
    }

    const InputVisitor* visitor_;
    archive* outermost_ = nullptr;
    std::uint64_t unpacked_before_ = 0;
    std::size_t files_ = 0;
};

}  // namespace

Result<> InputFile::refuse_if_too_long() const {
    constexpr std::uint64_t longest = std::uint64_t{64} << 30U;
    constexpr std::uint64_t always_unpacked = 256 * mebibyte;
    // With gzip, one line repeated reaches about 500, and one byte 1000.
    constexpr std::uint64_t highest_ratio = 600;
    const std::uint64_t unpacked = unpacked_before_ + bytes_read_;
    if (unpacked > longest) return failure(formatted("{}: longer than the limit of {}", name_, human_bytes(longest)));
    const auto packed = unpacked > always_unpacked ? archive_filter_bytes(outermost_, -1) : 0;
    if (packed > 0 && unpacked / static_cast<std::uint64_t>(packed) > highest_ratio)
        return failure(
            formatted("{}: it unpacks to more than {} times its size, as no log does", name_, highest_ratio));
    return {};
}

Result<bool> InputFile::read_up_to(std::string& text, std::size_t size) {
    Result<bool> more = true;
    while (more && *more && text.size() < size) more = read_more(text);
    return more;
}

Result<bool> InputFile::read_more(std::string& text) {
    if (has_ended_) return false;
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(source_, &bytes, &size, &offset);
    has_ended_ = status == ARCHIVE_EOF || status < ARCHIVE_WARN;
    cut_short_ = status < ARCHIVE_WARN;
    if (has_ended_) return false;
    const std::string_view piece(static_cast<const char*>(bytes), size);
    const bool is_first = bytes_read_ == 0;
    bytes_read_ += size;
    if (auto within = refuse_if_too_long(); !within) return failure(within.error());
    if (is_first && (piece.starts_with("\xff\xfe") || piece.starts_with("\xfe\xff"))) {
        undecoded_ = piece;
    } else if (undecoded_.empty()) {
        text += is_first && piece.starts_with("\xef\xbb\xbf") ? piece.substr(3) : piece;
        return true;
    } else {
        undecoded_ += piece;
    }
    // The mark stays, and so does half of a character.
    text += as_utf8(undecoded_);
    undecoded_.erase(2, (undecoded_.size() - 2) & ~std::size_t{1});
    return true;
}

Result<> visit_input(const std::string& path, const InputVisitor& visitor) {
    InputWalker walker(visitor);
    struct stat status{};
    if (path == "-") {
        walker.read_descriptor(STDIN_FILENO, "standard input", true);
    } else if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) {
        walker.read_folder(path, 0);
    } else if (const auto file = open_input(path)) {
        walker.read_descriptor(file->get(), path, true);
    } else if (file.error().system_code == ENOENT) {
        return failure(file.error());
    } else {
        visitor.on_gap({InputGap::Kind::unreadable, file.error().message, true});
    }
    return {};
}

}  // namespace cuwhy::logs

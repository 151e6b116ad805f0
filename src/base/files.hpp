#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/paths.hpp"
#include "base/result.hpp"
#include "base/text.hpp"

namespace cuwhy {

/// Never blocks on a FIFO and never takes a controlling terminal.
Result<Descriptor> open_for_reading(const std::string& path);
/// For a file that the user named. A pipe with a writer, as from `<(command)`, is waited for; one without reads as
/// empty.
Result<Descriptor> open_input(const std::string& path);
/// Reads until the end or until `limit` bytes, whichever comes first. Errors name `subject`.
Result<std::string> read_up_to(int descriptor, std::size_t limit, const std::string& subject);
/// A whole file that the user named, `-` being standard input. Refuses one larger than `limit`.
Result<std::string> read_input(const std::string& path, std::size_t limit);
/// The sorted names in a folder.
Result<Strings> list_folder(const std::string& path);
/// The file that a shell would run for this name. One with a slash is not searched for.
std::optional<std::string> find_command(std::string_view name, std::string_view search_path);

Result<> write_all(int descriptor, std::string_view bytes, const std::string& subject);
/// Readers see the old file or the new one, never a part. A device or pipe is written in place.
Result<> replace_file(const std::string& path, std::string_view bytes);
/// Whether `replace_file` could work now. It changes nothing.
Result<> can_replace_file(const std::string& path);

}  // namespace cuwhy

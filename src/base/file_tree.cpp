#include "base/file_tree.hpp"

#include <array>
#include <cerrno>
#include <climits>

namespace cuwhy {
namespace {

constexpr int most_links = 40;  // the kernel's own limit

Result<std::string> read_link(const std::string& path) {
    std::array<char, PATH_MAX> target{};
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length < 0) return system_failure(path, errno);
    return std::string(target.data(), static_cast<std::size_t>(length));
}

void push_parts(Strings& pending, std::string_view path) {
    const auto parts = split(path, '/');
    pending.insert(pending.end(), parts.rbegin(), parts.rend());
}

}  // namespace

FileTree::FileTree(std::string root) : root_(std::move(root)) {
    while (root_.ends_with('/')) root_.pop_back();
}

Result<std::string> FileTree::resolve(std::string_view path, Strings* visited) const {
    Strings pending;
    push_parts(pending, path);
    if (!path.starts_with('/') && is_own_root()) {
        std::array<char, PATH_MAX> folder{};
        if (getcwd(folder.data(), folder.size()) == nullptr) return system_failure("the working folder", errno);
        push_parts(pending, folder.data());
    }
    std::string resolved;
    int links = 0;
    while (!pending.empty()) {
        const std::string part = std::move(pending.back());
        pending.pop_back();
        if (part.empty() || part == ".") continue;
        if (part == "..") {
            if (!resolved.empty()) resolved.erase(resolved.rfind('/'));
            continue;
        }
        const std::string next = join_path(resolved, part);
        const auto target = read_link(root_ + next);
        if (!target && target.error().system_code != EINVAL) {
            return system_failure(std::string(path), target.error().system_code);
        }
        if (visited != nullptr) visited->push_back(next);
        if (!target) {
            resolved = next;
            continue;
        }
        if (++links > most_links) return system_failure(std::string(path), ELOOP);
        if (target->starts_with('/')) resolved.clear();
        push_parts(pending, *target);
    }
    return resolved.empty() ? "/" : resolved;
}

Result<std::string> FileTree::host_path(std::string_view path) const {
    if (is_own_root()) return std::string(path);
    return resolve(path).map([&](const std::string& inside) { return root_ + inside; });
}

Result<struct stat> FileTree::status(std::string_view path) const {
    const auto name = host_path(path);
    if (!name) return failure(name.error());
    struct stat found{};
    if (stat(name->c_str(), &found) != 0) return system_failure(std::string(path), errno);
    return found;
}

Result<std::string> FileTree::link_target(std::string_view path) const {
    return host_path(parent_folder(path)).and_then([&](const std::string& folder) {
        return read_link(join_path(folder, file_name(path)));
    });
}

Result<Strings> FileTree::list(std::string_view folder) const {
    return host_path(folder).and_then(list_folder);
}

Result<std::string> FileTree::read(std::string_view path, std::size_t limit) const {
    const auto found = status(path);
    if (!found) return failure(found.error());
    if (!S_ISREG(found->st_mode)) return failure(std::string(path) + ": not a regular file");
    const auto file = host_path(path).and_then(open_for_reading);
    if (!file) return failure(file.error());
    return read_up_to(file->get(), limit, std::string(path));
}

std::string FileTree::text(std::string_view path) const {
    return std::string(trim(read(path, mebibyte).value_or("")));
}

}  // namespace cuwhy

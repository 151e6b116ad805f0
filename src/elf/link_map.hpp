#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/mapped_file.hpp"
#include "elf/loader_search.hpp"
#include "elf/symbols.hpp"

namespace cuwhy::elf {

/// An ELF file, read and not loaded.
struct Image {
    MappedFile mapping;
    File file;
    Symbols symbols;
    std::string soname;
};

/// Opens each file once, under whatever name.
class Images {
public:
    explicit Images(FileTree tree) : tree_(std::move(tree)) {}

    [[nodiscard]] const FileTree& tree() const { return tree_; }
    /// An error has an errno if the loader would pass the file over, and none if it would stop there.
    Result<const Image*> open(const std::string& path);
    /// Whether a search may look in this many more folders, with this many files loaded. Once refused, always refused.
    bool allow_search(std::size_t folders, std::size_t loaded);
    /// Fails if what was read cannot be relied on, since a search was refused or a file has changed. Renews the limits.
    Result<> settle();

private:
    FileTree tree_;
    std::size_t folders_searched_ = 0;
    std::string refusal_;
    std::map<std::pair<dev_t, ino_t>, std::unique_ptr<Image>> opened_;
};

struct Object;

/// One DT_NEEDED entry, and what became of it.
struct Dependency {
    std::string name;
    const Object* object = nullptr;
    std::optional<Candidate> refused{};  ///< a file at which the loader stops
    std::string refusal{};
};

struct Object {
    Candidate found;
    const Image* image = nullptr;
    const Object* loader = nullptr;
    std::string origin{};
    std::vector<Dependency> dependencies{};
};

/// What glibc's loader would load into one process, and from where.
class LinkMap {
public:
    /// Where a name can still be had when the loader's own search finds nothing.
    using Fallback = std::function<std::optional<std::string>(const std::string& name)>;

    LinkMap(Images& images, const LoaderSearch& search, Fallback fallback = {})
        : images_(&images), search_(&search), fallback_(std::move(fallback)) {}

    /// With LD_PRELOAD's libraries and all that they need.
    Result<const Object*> start_program(const std::string& path);
    /// As dlopen of a path.
    Result<const Object*> open(const Candidate& file);
    /// As dlopen of a name, called from `caller`.
    Dependency open_name(const std::string& name, const Object& caller);

    [[nodiscard]] const std::deque<Object>& objects() const { return objects_; }
    /// Forgets all that was loaded since there were this many, as dlclose would.
    void unload_after(std::size_t count);
    /// Every file of that name on the search path of `requester`, in order.
    [[nodiscard]] std::vector<Candidate> candidates(const std::string& name, const Object& requester) const;
    [[nodiscard]] Images& images() const { return *images_; }

private:
    Result<const Object*> add(const Candidate& file, const Object* loader);
    Dependency resolve(const std::string& name, const Object& requester);
    void resolve_pending();
    [[nodiscard]] Strings folders_of(const Object& object, std::int64_t tag) const;

    Images* images_;
    const LoaderSearch* search_;
    Fallback fallback_;
    std::deque<Object> objects_;
    std::size_t resolved_ = 0;
    std::map<std::string, std::size_t> by_name_;
    const Object* program_ = nullptr;
};

}  // namespace cuwhy::elf

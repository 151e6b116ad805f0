#include "elf/link_map.hpp"

#include <cerrno>

#include "base/format.hpp"
#include "base/ranges.hpp"

namespace cuwhy::elf {

Result<const Image*> Images::open(const std::string& path) {
    const auto status = tree_.status(path);
    if (!status) return failure(status.error());
    auto& image = opened_[{status->st_dev, status->st_ino}];
    if (image) return image.get();
    auto mapping = tree_.host_path(path).and_then(MappedFile::open);
    if (!mapping) return failure(mapping.error());
    if (mapping->bytes().empty()) return failure(path + ": an empty file");
    const auto file = File::parse(mapping->bytes());
    if (!file) return failure(Error{path + ": " + file.error().message, is_foreign(mapping->bytes()) ? ENOEXEC : 0});
    const auto sonames = file->dynamic_strings(DT_SONAME);
    image = std::make_unique<Image>(
        Image{std::move(*mapping), *file, Symbols(*file), sonames.empty() ? "" : std::string(sonames[0])});
    return image.get();
}

bool Images::allow_search(std::size_t folders, std::size_t loaded) {
    constexpr std::size_t most_loaded = 4096;
    constexpr std::size_t most_searched = 2'000'000;
    folders_searched_ += folders;
    if (loaded > most_loaded) refusal_ = formatted("it loads more than {} libraries", most_loaded);
    if (folders_searched_ > most_searched)
        refusal_ = formatted("finding its libraries takes more than {} looks into folders", most_searched);
    return refusal_.empty();
}

Result<> Images::settle() {
    folders_searched_ = 0;
    if (!refusal_.empty()) return failure(std::exchange(refusal_, ""));
    for (const auto& [identity, image] : opened_) {
        if (auto unchanged = image ? image->mapping.check_unchanged() : Result<>{}; !unchanged) return unchanged;
    }
    return {};
}

Result<const Object*> LinkMap::add(const Candidate& file, const Object* loader) {
    const auto image = images_->open(file.path);
    if (!image) return failure(image.error());
    if (const Object* loaded = find_first(objects_, [&](const Object& one) { return one.image == *image; }))
        return loaded;
    if (!(*image)->soname.empty()) by_name_.emplace((*image)->soname, objects_.size());
    return &objects_.emplace_back(Object{file, *image, loader, parent_folder(file.path)});
}

Strings LinkMap::folders_of(const Object& object, std::int64_t tag) const {
    Strings folders;
    for (const auto list : object.image->file.dynamic_strings(tag)) {
        if (list.empty()) continue;
        for (const auto folder : split(list, ':')) folders.push_back(search_->expand(folder, object.origin));
    }
    return folders;
}

std::vector<Candidate> LinkMap::candidates(const std::string& name, const Object& requester) const {
    if (!images_->allow_search(1, objects_.size())) return {};
    if (contains(name, "/")) return {{search_->expand(name, requester.origin), SearchRoute::direct}};
    const auto has_runpath = [](const Object& object) {
        return !object.image->file.dynamic_values(DT_RUNPATH).empty();
    };
    OwnPaths own{.runpath = folders_of(requester, DT_RUNPATH)};
    // An RPATH also serves all that its file leads to, but a RUNPATH switches it off.
    for (const Object* link = &requester; link != nullptr && !has_runpath(requester);
         link = link->loader != nullptr || link == program_ ? link->loader : program_) {
        if (!has_runpath(*link)) append(own.rpath, folders_of(*link, DT_RPATH));
    }
    if (!images_->allow_search(own.rpath.size() + own.runpath.size(), objects_.size())) return {};
    const auto flags = requester.image->file.dynamic_values(DT_FLAGS_1);
    own.skips_defaults = !flags.empty() && (flags[0] & DF_1_NODEFLIB) != 0;
    return search_->search(name, own);
}

Dependency LinkMap::resolve(const std::string& name, const Object& requester) {
    if (const auto known = by_name_.find(name); known != by_name_.end()) return {name, &objects_[known->second]};
    auto files = candidates(name, requester);
    if (const auto last = fallback_ ? fallback_(name) : std::nullopt) files.push_back({*last, SearchRoute::package});
    for (const auto& file : files) {
        const auto object = add(file, &requester);
        if (!object && object.error().system_code != 0) continue;
        if (!object)
            return {name, nullptr, file, object.error().message.substr(object.error().message.rfind(": ") + 2)};
        const auto position = std::ranges::find(objects_, (*object)->image, &Object::image) - objects_.begin();
        by_name_.emplace(name, static_cast<std::size_t>(position));
        return {name, *object};
    }
    return {name};
}

/// Breadth first, as the loader goes: whoever asks for a name first decides its file for all.
void LinkMap::resolve_pending() {
    for (; resolved_ < objects_.size() && images_->allow_search(0, objects_.size()); ++resolved_) {
        Object& object = objects_[resolved_];
        for (const auto name : object.image->file.needed())
            object.dependencies.push_back(resolve(std::string(name), object));
    }
}

Result<const Object*> LinkMap::start_program(const std::string& path) {
    const auto program = add({path, SearchRoute::direct}, nullptr);
    if (!program) return program;
    program_ = *program;
    // The kernel has resolved a program's links, while a library keeps the name that it was found under.
    objects_.back().origin = parent_folder(images_->tree().resolve(path).value_or(path));
    if (const auto loader = program_->image->file.interpreter(); !loader.empty())
        std::ignore = add({std::string(loader), SearchRoute::direct}, program_);
    for (const auto& name : search_->preloads()) {
        const std::size_t before = objects_.size();
        resolve(name, *program_);
        if (objects_.size() > before) objects_.back().found.route = SearchRoute::preload;
    }
    resolve_pending();
    return program;
}

Result<const Object*> LinkMap::open(const Candidate& file) {
    const auto object = add(file, nullptr);
    resolve_pending();
    return object;
}

Dependency LinkMap::open_name(const std::string& name, const Object& caller) {
    Dependency dependency = resolve(name, caller);
    resolve_pending();
    return dependency;
}

void LinkMap::unload_after(std::size_t count) {
    objects_.resize(count);
    resolved_ = count;
    std::erase_if(by_name_, [&](const auto& entry) { return entry.second >= count; });
}

}  // namespace cuwhy::elf

#include "tracer/fence/pages.hpp"

#include <utility>

namespace cuwhy::tracer {

Word make_memory(const Driver& driver, std::uint64_t bytes, api::MemoryLocation location) {
    const api::AllocationProperties properties{.location = location};
    Word memory = 0;
    return driver.make_memory(&memory, bytes, &properties, 0) == cu::success ? memory : 0;
}

std::optional<Pages> Pages::map(const Driver& driver, std::uint64_t bytes, const std::vector<int>& devices) {
    // A load can overwrite half of the address that it faulted on. At this distance, either half tells its neighbour.
    constexpr std::uint64_t wide_reach = (std::uint64_t{2} << 30U) + (16 * page_bytes);
    for (const std::uint64_t reach : {wide_reach, page_bytes}) {
        Pages pages;
        if (driver.reserve(&pages.start_, bytes + (2 * reach), page_bytes, 0, 0) != cu::success) continue;
        pages.driver_ = &driver;
        pages.start_ += reach;
        pages.bytes_ = bytes;
        pages.reach_ = reach;
        if (pages.map_memory(make_memory(driver, bytes, {api::location_device, devices.front()}), devices))
            return pages;
        pages.give_up();
        break;
    }
    return std::nullopt;
}

bool Pages::map_memory(Word memory, const std::vector<int>& devices) {
    if (memory == 0) return false;
    is_mapped_ = driver_->map(start_, bytes_, 0, memory, 0) == cu::success;
    // The mapping keeps it from here on.
    driver_->release_memory(memory);
    const api::AccessRights rights{{api::location_device, devices.front()}, api::access_read_write};
    if (!is_mapped_ || driver_->set_access(start_, bytes_, &rights, 1) != cu::success) return false;
    admit(devices);
    return true;
}

void Pages::admit(const std::vector<int>& devices) const {
    for (std::size_t at = 1; at < devices.size() && is_mapped_; ++at) {
        const api::AccessRights rights{{api::location_device, devices[at]}, api::access_read_write};
        driver_->set_access(start_, bytes_, &rights, 1);
    }
}

void Pages::open(Word spare, FenceSide side, int device) {
    const Word address = side == FenceSide::after ? start_ + bytes_ : start_ - page_bytes;
    if (driver_->map(address, page_bytes, 0, spare, 0) != cu::success) return;
    opening_ = address;
    const api::AccessRights rights{{api::location_device, device}, api::access_read};
    driver_->set_access(address, page_bytes, &rights, 1);
}

void Pages::close() {
    if (opening_ != 0) driver_->unmap(std::exchange(opening_, 0), page_bytes);
}

bool Pages::move_to_host(const Span& part, Word stream, const std::vector<int>& devices) {
    const Word first = part.start - part.before;
    std::vector<char> contents(part.end + part.after - first);
    if (driver_->copy_to_host(contents.data(), first, contents.size(), stream) != cu::success ||
        driver_->wait_for_stream(stream) != cu::success)
        return false;
    const Word memory = make_memory(*driver_, bytes_, {api::location_host_node, 0});
    if (memory == 0) return false;
    driver_->unmap(start_, bytes_);
    is_on_host_ = map_memory(memory, devices);
    if (!is_on_host_) {
        if (is_mapped_) driver_->unmap(start_, bytes_);
        map_memory(make_memory(*driver_, bytes_, {api::location_device, devices.front()}), devices);
    }
    driver_->copy_to_device(first, contents.data(), contents.size(), stream);
    driver_->wait_for_stream(stream);
    return is_on_host_;
}

void Pages::unmap() {
    close();
    if (std::exchange(is_mapped_, false)) driver_->unmap(start_, bytes_);
}

void Pages::give_up() {
    unmap();
    driver_->unreserve(start_ - reach_, bytes_ + (2 * reach_));
}

}  // namespace cuwhy::tracer

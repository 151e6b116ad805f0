#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace cuwhy::nvidia {

/// What the driver makes of a CUDA_VISIBLE_DEVICES value.
struct VisibleDevices {
    enum class Stop : std::uint8_t {
        end,          ///< every entry was used
        negative,     ///< the customary way to end the list, or to hide all GPUs
        malformed,    ///< no index and no UUID, or not of the first entry's kind
        no_such_gpu,  ///< well formed, but it names no one GPU
        duplicate,    ///< cuInit fails with 101
    };

    std::vector<std::size_t> chosen;  ///< positions in the list given
    Stop stop = Stop::end;
    std::string stopped_at;  ///< the entry that ended the list
    std::string ignored;     ///< text after a number that the driver passes over, as in `0;1`
};

/// `uuids` holds the devices that the process could use, "GPU-..." or "MIG-...", in the driver's order.
VisibleDevices read_visible_devices(std::string_view value, const Strings& uuids);

}  // namespace cuwhy::nvidia

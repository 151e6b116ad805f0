#include "nvidia/uuid.hpp"

#include "base/format.hpp"

namespace cuwhy::nvidia {

std::string uuid_text(const cu::Uuid& uuid) {
    std::string text;
    for (const unsigned byte : uuid) {
        if (text.size() == 8 || text.size() == 13 || text.size() == 18 || text.size() == 23) text += '-';
        text += formatted("{:02x}", byte);
    }
    return text;
}

}  // namespace cuwhy::nvidia

#include "kernels/pattern.hpp"

namespace cuwhy::kernels {

void fill_words(std::span<std::uint64_t> words, std::uint64_t address, Pattern pattern) {
    for (auto& word : words) {
        word = pattern.at(address);
        address += sizeof word;
    }
}

Mismatches verify_words(std::span<const std::uint64_t> words, std::uint64_t address, Pattern pattern) {
    Mismatches mismatches;
    for (const std::uint64_t word : words) {
        if (word != pattern.at(address) && mismatches.count++ < mismatches.first.size())
            mismatches.first.at(mismatches.count - 1) = {address, pattern.at(address), word, 0};
        address += sizeof word;
    }
    return mismatches;
}

}  // namespace cuwhy::kernels

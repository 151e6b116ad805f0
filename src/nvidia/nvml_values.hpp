#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "nvidia/xids.hpp"

/// What the members of NVML's enums mean. tests/unit/enums_test.cpp fails on one in nvml.h that is missing here.
namespace cuwhy::nvidia::nvml {

/// What the driver asks for after a fault. Xid 154 gives the same numbers, under names that change between releases.
struct Recovery {
    unsigned code;
    XidRemedy remedy;
    std::string_view wish;
    std::string_view advice;
};

/// Null for a number that is newer than the table.
const Recovery* find_recovery(std::uint64_t code);

/// The enums that count up from 0, and that the probes turn into something else as they read them.
enum class Enum : std::uint8_t { compute, virtualization, fabric, nvlink, p2p, value_type };

std::string_view name_of(Enum which);
bool is_known(Enum which, std::uint64_t value);

/// The bits among the reasons for lower clocks that have no known meaning.
std::uint64_t unknown_clock_reasons(std::uint64_t reasons);

enum class FabricGrade : std::uint8_t { sound, limited, broken, unknown };

/// One field of the fabric's health mask, or its summary.
struct FabricField {
    std::string_view name;
    unsigned shift;
    unsigned width;           ///< as a mask
    std::string_view grades;  ///< a letter for each value from 0: s sound, l limited, b broken
    std::string_view trouble;

    [[nodiscard]] unsigned value_in(unsigned mask) const { return (mask >> shift) & width; }
    [[nodiscard]] FabricGrade grade_in(unsigned mask) const;
};

std::span<const FabricField> fabric_fields();
constexpr FabricField fabric_summary{"health summary", 0, 0xff, "ssbl", "the driver does not call it fully healthy"};
constexpr unsigned fabric_healthy = 1;
/// The bits of a health mask that are in no field.
unsigned unknown_fabric_bits(unsigned mask);

/// How many NVLinks a GPU of this name has up on a sound board; 0 for a card, which needs a bridge, or another model.
unsigned usual_nvlinks(std::string_view name);

}  // namespace cuwhy::nvidia::nvml

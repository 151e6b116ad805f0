#pragma once

#include "analysis/hardware/faults.hpp"

/// What the active test shows of each card.
namespace cuwhy {

/// Its share of `cause`; nothing without a test.
Faults active_faults(const Hardware& hardware, const Card& card, Id cause);
/// The same for the all-reduce, whose faults are no one card's.
Findings all_reduce_findings(const Machine& machine, Id cause);

/// Whether the test told of some GPU if it is sound.
bool test_is_answered(const Machine& machine);
std::vector<Unchecked> unchecked_in_test(const Machine& machine);

// The parts of `active_faults`.
Faults wrong_result_faults(const Hardware& hardware, const Card& card);
Faults speed_faults(const Hardware& hardware, const Card& card, Id cause);
Faults peer_faults(const Hardware& hardware, const Card& card, Id cause);

/// The ECC errors and Xids that came during the test.
std::vector<Evidence> signs_of_strain(const Hardware& hardware, const Card& card);
/// "3 words were wrong", and the first of them.
std::string describe_wrong_words(const WrongWords& wrong);

}  // namespace cuwhy

#pragma once

// Figures that vendors and projects have published.

#include <optional>
#include <string>

#include "base/units.hpp"

namespace wiregap {

// One direction of all the NVLinks that a GPU of this model has, and how many those are.
struct Nvlinks {
    unsigned count;
    ByteRate each;
};
std::optional<Nvlinks> nvlinks_of(const std::string& model);

// What large copies reach of a link's data rate.
constexpr double copy_share_of_nvlink = 0.8, copy_share_of_pcie = 0.85;

// The lower of DeepEP's dispatch and combine, on H800s with a NIC of this rate each.
constexpr BitRate deepep_published_link{400e9};
ByteRate published_rate(unsigned nodes, bool since_april_2025 = false);

}  // namespace wiregap

#pragma once

// The data of atomics: counters that begin at zero, and that the requests raise in turn.

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace wiregap {

// The first of `slots` counters that does not hold its share of `requests`, less `behind`. Some NICs keep
// them big-endian.
inline std::optional<std::size_t> first_wrong_counter(std::span<const std::byte> memory, std::size_t slots,
                                                      std::uint64_t requests, std::uint64_t behind) {
    for (std::size_t slot = 0; slot < std::min(slots, requests); ++slot) {
        const std::uint64_t expected = requests / slots + (slot < requests % slots ? 1 : 0) - behind;
        std::uint64_t found = 0;
        std::memcpy(&found, &memory[slot * sizeof found], sizeof found);
        if (found != expected && __builtin_bswap64(found) != expected) return slot;
    }
    return std::nullopt;
}

}  // namespace wiregap

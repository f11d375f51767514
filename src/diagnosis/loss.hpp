#pragma once

#include <optional>
#include <string>

#include "model/measurement.hpp"

namespace wiregap {

// What the ports' counters say of a run. Counters are judged for each packet sent, never by being above zero.
struct Loss {
    std::uint64_t packets = 0;
    std::uint64_t lost = 0;       // gaps in the sequence; for tcp, segments sent again
    std::uint64_t throttled = 0;  // congestion notices acted on

    bool is_significant() const;
    std::string describe() const;
};

// Nothing if the driver has no counters for it.
std::optional<Loss> loss_in(const Measurement& measurement);

inline constexpr const char* loss_remedy =
    "Check cables and switch drop counters along the path; on RoCE, set up PFC and ECN end to end and use "
    "the "
    "lossless traffic class.";

}  // namespace wiregap

#pragma once

// The exchange of tokens between a mixture of experts' ranks. Shapes and counts are DeepEP's.

#include <array>

#include "base/names.hpp"
#include "base/units.hpp"

namespace wiregap {

WIREGAP_ENUM(Phase, dispatch, combine);

WIREGAP_ENUM(MoeMode, normal, low_latency);

// Of a dispatched token. What comes back is always bf16.
WIREGAP_ENUM(TokenType, fp8, bf16);

// The values that share one FP8 scale.
constexpr unsigned scale_block = 128;

// Tokens times top-k times ranks. Every rank works out the routing of all.
constexpr std::uint64_t most_moe_choices = 1U << 25U;

struct Moe {
    Phase phase = Phase::dispatch;
    MoeMode mode = MoeMode::normal;
    TokenType type = TokenType::fp8;
    unsigned tokens = 4096;  // of each rank
    unsigned hidden = 7168;
    unsigned experts = 256;
    unsigned topk = 8;
    unsigned groups = 1;  // the most nodes that a token may go to
    double skew = 0;      // expert i is chosen in proportion to 1 / (i + 1)^skew

    bool is_normal() const { return mode == MoeMode::normal; }
    bool sends_fp8() const { return phase == Phase::dispatch && type == TokenType::fp8; }
    // A token's values and scales.
    std::size_t value_bytes() const {
        return sends_fp8() ? hidden + hidden / scale_block * 4UL : 2UL * hidden;
    }
    // A dispatched token also names its source, and in normal mode its experts and their weights.
    std::size_t row_bytes() const {
        const std::size_t label = phase == Phase::combine ? 0 : is_normal() ? 8 + 8UL * topk : 16;
        return divide_up(value_bytes() + label, 16) * 16;
    }
    // What DeepEP's tests count for one copy.
    std::size_t counted_bytes() const { return value_bytes() + (sends_fp8() && !is_normal() ? 16 : 0); }
    bool operator==(const Moe&) const = default;
};

// Throws a UsageError that says why the shape cannot run on these ranks. `nodes` is 1 if there are none.
void check_shape(const Moe& moe, unsigned ranks, unsigned nodes);

}  // namespace wiregap

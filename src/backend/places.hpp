#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "model/plan.hpp"

namespace wiregap {

// Where requests lie in memory, alike on both ranks of a pair. An operation's blocks fill one slot, and
// operations take the slots in turn.
struct Places {
    // As many slots as `span` holds, and at least `fewest`.
    Places(const Plan& plan, Bytes span, std::size_t fewest = 1);

    std::size_t bytes() const { return slots * slot_bytes; }
    std::size_t of_request(std::uint64_t request) const {
        return request / blocks.size() % slots * slot_bytes + blocks[request % blocks.size()];
    }

    std::vector<std::size_t> blocks;  // offsets in a slot
    bool contiguous;
    std::size_t slot_bytes;
    std::size_t slots;
};

// The offsets of one request after another, with no division.
class Walk {
public:
    explicit Walk(const Places& places)
        : blocks_(places.blocks), step_(places.slot_bytes), end_(places.bytes()) {}

    std::size_t next() {
        const std::size_t offset = slot_ + blocks_[block_];
        if (++block_ == blocks_.size()) {
            block_ = 0;
            slot_ += step_;
            if (slot_ == end_) slot_ = 0;
        }
        return offset;
    }

private:
    std::span<const std::size_t> blocks_;
    std::size_t step_, end_;
    std::size_t slot_ = 0, block_ = 0;
};

// The memory that one operation takes, gaps included.
inline Bytes footprint(const Plan& plan) {
    return largest_size(plan) * plan.blocks * (plan.layout == Scatter::contiguous ? 1 : 2);
}

}  // namespace wiregap

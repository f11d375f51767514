#include "backend/places.hpp"

#include <algorithm>

namespace wiregap {

Places::Places(const Plan& plan, Bytes span, std::size_t fewest)
    : contiguous(plan.layout == Scatter::contiguous),
      slot_bytes(footprint(plan).count),
      slots(std::max(span.count / slot_bytes, fewest)) {
    const std::size_t step = largest_size(plan).count * (plan.layout == Scatter::strided ? 2 : 1);
    for (std::size_t offset = 0; offset < slot_bytes; offset += step) blocks.push_back(offset);
    // Not std::shuffle, whose result depends on the standard library.
    for (std::size_t i = 0; plan.layout == Scatter::random && i < plan.blocks; ++i)
        std::swap(blocks[i], blocks[i + draw(plan.seed, i) % (blocks.size() - i)]);
    blocks.resize(plan.blocks);
}

}  // namespace wiregap

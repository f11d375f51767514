#pragma once

#include <list>

#include "verbs/device.hpp"

namespace wiregap::verbs {

// `--register each`: a registration for every request, given back when that request completes.
class Leases {
public:
    std::uint32_t take(const Device& device, std::span<const std::byte> memory, unsigned access) {
        return regions_.emplace_back(device.register_memory(memory, access))->lkey;
    }
    void give_back(unsigned requests) {
        regions_.erase(regions_.begin(), std::next(regions_.begin(), requests));
    }

private:
    std::list<Owned<ibv_mr>> regions_;
};

}  // namespace wiregap::verbs

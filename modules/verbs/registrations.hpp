#pragma once

#include <list>

#include "verbs/device.hpp"

namespace wiregap::verbs {

// `--register each`: a registration for every request, given back when that request completes.
class RequestRegistrations {
public:
    std::uint32_t take(const Device& device, const Region& memory, const std::byte* start, std::size_t size,
                       unsigned access) {
        const auto offset = static_cast<std::size_t>(start - memory.bytes.data());
        return regions_.emplace_back(device.register_memory(memory.part(offset, size), access))->lkey;
    }
    void give_back(unsigned requests) {
        regions_.erase(regions_.begin(), std::next(regions_.begin(), requests));
    }

private:
    std::list<Owned<ibv_mr>> regions_;
};

}  // namespace wiregap::verbs

#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>

#include "transport/contract.hpp"

namespace wiregap {

// A connection's address is a list of plain structs, one for each of its lanes. Ranks run one version on
// little-endian machines, so the bytes need no translation.
template <class T>
requires std::is_trivially_copyable_v<T>
struct LaneAddress {
    Lane lane;
    T end;
};

template <class T>
void append_address(std::string& address, Lane lane, const T& end) {
    const LaneAddress<T> entry{lane, end};
    address.append(reinterpret_cast<const char*>(&entry), sizeof entry);
}

inline unsigned peer_of(Lane lane, unsigned rank) {
    return lane.edge.from == rank ? lane.edge.to : lane.edge.from;
}

template <class T>
T peer_address(std::span<const std::string> addresses_by_rank, Lane lane, unsigned rank) {
    const std::string& address = addresses_by_rank[peer_of(lane, rank)];
    LaneAddress<T> entry{};
    for (std::size_t at = 0; at + sizeof entry <= address.size(); at += sizeof entry) {
        std::memcpy(&entry, &address[at], sizeof entry);
        if (entry.lane == lane) return entry.end;
    }
    throw RunError("rank " + std::to_string(peer_of(lane, rank)) + " sent no address for its connection");
}

}  // namespace wiregap

#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "backend/contract.hpp"

namespace wiregap {

// An address is a list of byte strings, each with its length in front.
inline std::string join_parts(std::initializer_list<std::string_view> parts) {
    std::string address;
    for (const std::string_view part : parts)
        address.append(std::to_string(part.size())).append(":").append(part);
    return address;
}

// Returns the part that begins at `start`, and moves `start` on to the next.
inline std::string take_part(const std::string& address, std::size_t& start) {
    const std::size_t colon = address.find(':', start);
    const std::size_t size = std::stoul(address.substr(start, colon - start));
    start = colon + 1 + size;
    return address.substr(colon + 1, size);
}

// A rank that has no part in a connection gives no address.
inline std::string part_of(const std::string& address, std::size_t index) {
    std::string part;
    for (std::size_t i = 0, start = 0; i <= index && !address.empty(); ++i) part = take_part(address, start);
    return part;
}

inline Addresses parts_of(const Addresses& addresses, std::size_t index) {
    Addresses parts;
    for (const auto& [peer, address] : addresses)
        parts.emplace_hint(parts.end(), peer, part_of(address, index));
    return parts;
}

[[noreturn]] inline void throw_no_address(unsigned peer) {
    throw RunError("rank " + std::to_string(peer) + " sent no address for its connection");
}

inline const std::string& address_from(const Addresses& addresses, unsigned peer) {
    const auto found = addresses.find(peer);
    if (found == addresses.end()) throw_no_address(peer);
    return found->second;
}

inline std::uint64_t address_of(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

inline unsigned peer_of(Qp qp, unsigned rank) { return qp.edge.from == rank ? qp.edge.to : qp.edge.from; }

// The parts of a native transport's address are plain structs, one for each QP that it has with the peer.
// Ranks run one version on little-endian machines, so the bytes need no translation.
template <class T>
requires std::is_trivially_copyable_v<T>
struct QpAddress {
    Qp qp;
    T end;
};

// Adds nothing for a QP with another peer.
template <class T>
void append_address(std::string& address, unsigned peer, Qp qp, const T& end) {
    if (qp.edge.from != peer && qp.edge.to != peer) return;
    const QpAddress<T> entry{qp, end};
    std::string_view bytes(reinterpret_cast<const char*>(&entry), sizeof entry);
    // Rank 0 holds every edge's address at once, and most of one is unused room at its end.
    bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
    address += join_parts({bytes});
}

template <class T>
T peer_address(const Addresses& addresses, Qp qp, unsigned rank) {
    const std::string& address = address_from(addresses, peer_of(qp, rank));
    for (std::size_t start = 0; start < address.size();) {
        std::string bytes = take_part(address, start);
        bytes.resize(sizeof(QpAddress<T>));
        QpAddress<T> entry{};
        std::memcpy(&entry, bytes.data(), sizeof entry);
        if (entry.qp == qp) return entry.end;
    }
    throw_no_address(peer_of(qp, rank));
}

}  // namespace wiregap

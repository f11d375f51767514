#pragma once

#include <cstring>
#include <span>
#include <string>
#include <type_traits>

#include "backend/contract.hpp"

namespace wiregap {

// A connection's address is a list of plain structs, one for each of its QPs. Ranks run one version on
// little-endian machines, so the bytes need no translation.
template <class T>
requires std::is_trivially_copyable_v<T>
struct QpAddress {
    Qp qp;
    T end;
};

template <class T>
void append_address(std::string& address, Qp qp, const T& end) {
    const QpAddress<T> entry{qp, end};
    address.append(reinterpret_cast<const char*>(&entry), sizeof entry);
}

// A library's address is a list of byte strings instead.
inline std::string join_parts(std::initializer_list<std::string_view> parts) {
    std::string address;
    for (const std::string_view part : parts)
        address.append(std::to_string(part.size())).append(":").append(part);
    return address;
}

// A rank that has no part in a connection gives no address.
inline std::string part_of(const std::string& address, std::size_t index) {
    if (address.empty()) return {};
    std::size_t start = 0;
    for (std::size_t i = 0;; ++i) {
        const std::size_t colon = address.find(':', start);
        const std::size_t size = std::stoul(address.substr(start, colon - start));
        if (i == index) return address.substr(colon + 1, size);
        start = colon + 1 + size;
    }
}

inline std::vector<std::string> parts_of(std::span<const std::string> addresses, std::size_t index) {
    std::vector<std::string> parts;
    for (const std::string& address : addresses) parts.push_back(part_of(address, index));
    return parts;
}

inline std::uint64_t address_of(const std::byte* data) { return reinterpret_cast<std::uintptr_t>(data); }

inline unsigned peer_of(Qp qp, unsigned rank) { return qp.edge.from == rank ? qp.edge.to : qp.edge.from; }

template <class T>
T peer_address(std::span<const std::string> addresses_by_rank, Qp qp, unsigned rank) {
    const std::string& address = addresses_by_rank[peer_of(qp, rank)];
    QpAddress<T> entry{};
    for (std::size_t at = 0; at + sizeof entry <= address.size(); at += sizeof entry) {
        std::memcpy(&entry, &address[at], sizeof entry);
        if (entry.qp == qp) return entry.end;
    }
    throw RunError("rank " + std::to_string(peer_of(qp, rank)) + " sent no address for its connection");
}

}  // namespace wiregap

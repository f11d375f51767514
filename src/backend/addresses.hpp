#pragma once

#include <charconv>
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

// Reads a number and the colon after it, and takes both off the front.
inline std::size_t take_number(std::string_view& rest) {
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    if (error != std::errc() || !rest.starts_with(':')) throw RunError("a control message is damaged");
    rest.remove_prefix(1);
    return number;
}

inline std::string_view take_part(std::string_view& rest) {
    const std::size_t size = take_number(rest);
    const std::string_view part = rest.substr(0, size);
    rest.remove_prefix(part.size());
    return part;
}

// A rank that has no part in a connection gives no address.
inline std::string part_of(std::string_view address, std::size_t index) {
    if (address.empty()) return {};
    for (; index > 0; --index) take_part(address);
    return std::string(take_part(address));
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
    for (std::string_view rest = address_from(addresses, peer_of(qp, rank)); !rest.empty();) {
        std::string bytes(take_part(rest));
        bytes.resize(sizeof(QpAddress<T>));
        QpAddress<T> entry{};
        std::memcpy(&entry, bytes.data(), sizeof entry);
        if (entry.qp == qp) return entry.end;
    }
    throw_no_address(peer_of(qp, rank));
}

}  // namespace wiregap

#include "verbs/gids.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "verbs/handles.hpp"

namespace wiregap::verbs {
namespace {

auto preference(const Gid& gid) { return std::tuple(gid.v2, !gid.is_link_local(), gid.is_ipv4()); }

int common_bits(const Gid& a, const Gid& b) {
    const auto [x, y] = std::ranges::mismatch(a.bytes, b.bytes);
    if (x == a.bytes.end()) return 128;
    return static_cast<int>(x - a.bytes.begin()) * 8 + std::countl_zero(static_cast<std::uint8_t>(*x ^ *y));
}

// A longer common prefix is likelier to be one subnet. The addresses themselves break ties alike at both
// ends.
auto preference(const GidPair& pair) {
    return std::tuple(preference(pair.local), common_bits(pair.local, pair.remote),
                      std::min(pair.local.bytes, pair.remote.bytes),
                      std::max(pair.local.bytes, pair.remote.bytes));
}

// In a pod with macvlan or ipvlan, the table also shows the entries of other namespaces. Their interfaces may
// have the numbers of this one's, so the address decides. A port has a link-local GID whether or not its
// interface has that address.
bool is_in_this_namespace(const Gid& gid, unsigned interface, const ifaddrs* addresses) {
    for (const ifaddrs* entry = addresses; entry != nullptr; entry = entry->ifa_next) {
        const sockaddr* address = entry->ifa_addr;
        const int family = address != nullptr ? address->sa_family : AF_UNSPEC;
        if (gid.is_ipv4()
                ? family == AF_INET && std::memcmp(&reinterpret_cast<const sockaddr_in*>(address)->sin_addr,
                                                   &gid.bytes[12], 4) == 0
                : family == AF_INET6 &&
                      std::memcmp(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr,
                                  gid.bytes.data(), 16) == 0)
            return true;
    }
    std::array<char, IF_NAMESIZE> name{};
    return !gid.is_ipv4() && gid.is_link_local() && if_indextoname(interface, name.data()) != nullptr;
}

}  // namespace

bool Gid::is_ipv4() const {
    constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::equal(mapped.begin(), mapped.end(), bytes.begin());
}

bool Gid::is_link_local() const {
    return is_ipv4() ? bytes[12] == 169 && bytes[13] == 254 : bytes[0] == 0xfe && (bytes[1] & 0xc0U) == 0x80;
}

Framing Gid::roce_framing() const {
    if (!v2) return Framing::roce_v1;
    return is_ipv4() ? Framing::roce_v2_ipv4 : Framing::roce_v2_ipv6;
}

std::string Gid::address() const {
    std::array<char, INET6_ADDRSTRLEN> chars{};
    return inet_ntop(AF_INET6, bytes.data(), chars.data(), chars.size());
}

std::vector<Gid> read_gids(ibv_context* context, unsigned port, int table_length) {
    ifaddrs* addresses = nullptr;
    or_throw(getifaddrs(&addresses), "getifaddrs");
    const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(addresses, freeifaddrs);
    std::vector<Gid> gids;
    for (int index = 0; index < std::min(table_length, 256); ++index) {  // sgid_index has 8 bits
        ibv_gid_entry entry{};
        // A table has holes.
        if (ibv_query_gid_ex(context, port, static_cast<std::uint32_t>(index), &entry, 0) != 0) continue;
        Gid gid{.index = static_cast<std::uint8_t>(index), .v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2};
        std::ranges::copy(entry.gid.raw, gid.bytes.begin());
        if (entry.gid.global.interface_id != 0 &&
            (entry.ndev_ifindex == 0 || is_in_this_namespace(gid, entry.ndev_ifindex, addresses)))
            gids.push_back(gid);
    }
    std::ranges::stable_sort(gids, std::greater(), [](const Gid& gid) { return preference(gid); });
    return gids;
}

std::optional<GidPair> match_gids(std::span<const Gid> local, std::span<const Gid> remote) {
    std::optional<GidPair> best;
    for (const Gid& ours : local) {
        for (const Gid& theirs : remote) {
            const GidPair pair{ours, theirs};
            if (preference(ours) == preference(theirs) && (!best || preference(pair) > preference(*best)))
                best = pair;
        }
    }
    return best;
}

std::string describe(std::span<const Gid> gids) {
    std::string list;
    for (const Gid& gid : gids)
        list += fmt::format("{}{} ({}, {})", list.empty() ? "" : ", ", gid.index, gid.address(),
                            gid.v2 ? "RoCE v2" : "IB/RoCE v1");
    return list.empty() ? "none" : list;
}

}  // namespace wiregap::verbs

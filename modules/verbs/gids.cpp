#include "verbs/gids.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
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
    std::vector<Gid> gids;
    for (int index = 0; index < std::min(table_length, 256); ++index) {  // sgid_index has 8 bits
        ibv_gid_entry entry{};
        // A table has holes, and inside a container the entries of other namespaces cannot be read.
        if (ibv_query_gid_ex(context, port, static_cast<std::uint32_t>(index), &entry, 0) != 0) continue;
        Gid gid{.index = static_cast<std::uint8_t>(index), .v2 = entry.gid_type == IBV_GID_TYPE_ROCE_V2};
        std::ranges::copy(entry.gid.raw, gid.bytes.begin());
        if (entry.gid.global.interface_id != 0) gids.push_back(gid);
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

#include "verbs/partitions.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>

namespace wiregap::verbs {

std::vector<Partition> read_partitions(ibv_context* context, unsigned port, unsigned table_length,
                                       const LocalHints& hints) {
    std::vector<Partition> all, allowed;
    for (unsigned index = 0; index < table_length; ++index)
        if (__be16 key = 0;
            ibv_query_pkey(context, static_cast<std::uint8_t>(port), static_cast<int>(index), &key) == 0 &&
            Partition{ntohs(key)}.number() != 0)
            all.push_back({ntohs(key), static_cast<std::uint16_t>(index)});
    std::ranges::copy_if(all, std::back_inserter(allowed), [&](Partition one) {
        return hints.pkey ? (*hints.pkey & ~Partition::full_bit) == one.number()
                          : hints.pkey_index.value_or(one.index) == one.index;
    });
    if (allowed.empty() && (hints.pkey || hints.pkey_index))
        throw UsageError(fmt::format(
            "{} has no P_Key {}; it has {}", ibv_get_device_name(context->device),
            hints.pkey ? fmt::format("{:#x}", *hints.pkey) : "at the index in NCCL_IB_PKEY", describe(all)));
    std::stable_partition(allowed.begin(), allowed.end(), [](Partition one) { return one.is_full(); });
    return allowed;
}

std::optional<Partition> match_partitions(std::span<const Partition> local,
                                          std::span<const Partition> remote) {
    std::optional<Partition> best;
    std::tuple<int, unsigned, unsigned> least_cost;
    for (const Partition ours : local)
        for (const Partition theirs : remote) {
            const int limited = int{!ours.is_full()} + int{!theirs.is_full()};
            const std::tuple cost(limited, unsigned{ours.index} + theirs.index, ours.number());
            if (ours.number() != 0 && ours.number() == theirs.number() && limited < 2 &&
                (!best || cost < least_cost))
                std::tie(best, least_cost) = std::pair(ours, cost);
        }
    return best;
}

std::string describe(std::span<const Partition> partitions) {
    std::string list;
    for (const Partition one : partitions)
        if (one.number() != 0)
            list += fmt::format("{}{:#x} ({})", list.empty() ? "" : ", ", one.key,
                                one.is_full() ? "full" : "limited");
    return list.empty() ? "none" : list;
}

}  // namespace wiregap::verbs

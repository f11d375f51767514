#pragma once

#include <optional>
#include <span>

#include "backend/contract.hpp"
#include "verbs/handles.hpp"

namespace wiregap::verbs {

// An entry of an InfiniBand port's P_Key table.
struct Partition {
    static constexpr unsigned full_bit = 0x8000;

    std::uint16_t key = 0;
    std::uint16_t index = 0;  // means something only on its own port

    unsigned number() const { return key & ~full_bit; }
    bool is_full() const { return (key & full_bit) != 0; }
};

// Those that the hints allow, the full memberships first. Throws a UsageError if they name none of them.
std::vector<Partition> read_partitions(ibv_context* context, unsigned port, unsigned table_length,
                                       const LocalHints& hints);

// The local entry of the best partition that both have. Two limited members cannot talk. Both ends come to
// the same answer.
std::optional<Partition> match_partitions(std::span<const Partition> local,
                                          std::span<const Partition> remote);

std::string describe(std::span<const Partition> partitions);

}  // namespace wiregap::verbs

#pragma once

#include "model/gather.hpp"
#include "workload/moe/layout.hpp"

namespace wiregap {

// What one rank does in an exchange, as data. Each list runs in order, beside the others.
struct MoeSchedule {
    struct Arrival {
        std::size_t size, landing;
    };
    // So many messages have come over that link.
    struct Wait {
        std::size_t link, messages;
    };
    // A message, or with no link, rows of the result.
    struct Piece {
        std::size_t size;
        std::size_t place;                    // in the receiver's memory, or in this rank's
        std::optional<std::size_t> offset{};  // where it lies ready. Otherwise it is gathered:
        std::size_t first_start = 0;
        std::vector<Wait> waits{};
    };
    // Each way, the first message is the count of the rows that follow.
    struct Link {
        unsigned peer;
        bool is_relayed;
        std::vector<Piece> out{};
        std::vector<Arrival> in{};
        std::size_t rows_out = 0, rows_in = 0;
    };

    std::vector<Link> links;  // those to other nodes' relays first
    std::vector<Piece> local;
    std::vector<std::uint32_t> starts{0};  // of every gathered row
    std::vector<RowSource> sources;
};

MoeSchedule moe_schedule_of(const Plan& plan, const Routes& routes, unsigned rank);

}  // namespace wiregap

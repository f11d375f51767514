#pragma once

#include <optional>

#include "model/record.hpp"
#include "scan/ports.hpp"

namespace wiregap {

// A port as a sender or as a receiver. Each can be at fault alone.
struct Side {
    unsigned port = 0;
    bool sends = true;

    static Side numbered(std::size_t number) { return {static_cast<unsigned>(number / 2), number % 2 == 0}; }
    std::size_t number() const { return 2UL * port + (sends ? 0 : 1); }
    Side facing(unsigned partner) const { return {partner, !sends}; }
    unsigned partner_in(Edge edge) const { return sends ? edge.to : edge.from; }
    Edge with(unsigned partner) const { return sends ? Edge{port, partner} : Edge{partner, port}; }
};

inline std::array<Side, 2> sides_of(Edge edge) { return {{{edge.from, true}, {edge.to, false}}}; }

// Chooses a partner for a side that is measured again.
class Partners {
public:
    Partners(const Cluster& cluster, const Scan& scan)
        : cluster_(cluster), scan_(scan), spans_hosts_(spans_hosts(cluster, scan)) {}

    bool share_host(Edge edge) const { return host_of(edge.from) == host_of(edge.to); }
    bool cross_rails(Edge edge) const {
        return spans_hosts_ && scan_.ports[edge.from].rail != scan_.ports[edge.to].rail;
    }

    // On another host if there are several, on the side's own rail if it can be, and a new one at each
    // attempt.
    std::optional<unsigned> choose(Side side, std::size_t attempt, bool keeps_to_rail, auto is_fit) const {
        const std::size_t count = scan_.ports.size();
        for (const bool may_cross : {false, !keeps_to_rail}) {
            for (std::size_t step = 0, first = draw(side.number(), attempt) % count; step < count; ++step) {
                const auto port = static_cast<unsigned>((first + step) % count);
                const Edge edge = side.with(port);
                const bool is_apart =
                    spans_hosts_ ? !share_host(edge) : scan_.ports[port].rank != scan_.ports[side.port].rank;
                if ((may_cross || !cross_rails(edge)) && is_apart && is_fit(side.facing(port))) return port;
            }
        }
        return std::nullopt;
    }

private:
    unsigned host_of(unsigned port) const { return cluster_.ranks[scan_.ports[port].rank].host; }

    const Cluster& cluster_;
    const Scan& scan_;
    bool spans_hosts_;
};

}  // namespace wiregap

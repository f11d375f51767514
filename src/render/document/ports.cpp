#include <fmt/core.h>

#include <algorithm>

#include "render/document/sections.hpp"

namespace wiregap::document {
namespace {

Bars::Line line_of_port(const Cluster& cluster, const Measurement& m, const PortUse& port) {
    const Bytes sent = m.in_all(port.sent);
    const Bytes received = m.in_all(port.received);
    std::string remark = fmt::format("{} with headers", rounded(m.in_all(port.on_the_wire)));
    if (const auto bytes = m.counted_by(port)) remark += fmt::format(", {} counted", rounded(*bytes));
    remark += fmt::format("; {} received", rounded(received));
    if (const auto share = m.share_of(port)) remark += fmt::format("; {:.0f}% of its rating", 100 * *share);
    return {port.ranks.size() == 1 ? "rank " + ranks_of(port) : ranks_of(port),
            cluster.describe(port.rank, port.device),
            rounded(sent),
            remark,
            port.ranks.empty() ? Tone::doubtful : Tone::muted,
            {{0, real(sent.count), Tone::accent, Bars::Shape::upper},
             {0, real(received.count), Tone::muted, Bars::Shape::lower}}};
}

}  // namespace

Blocks port_blocks(const Record& record) {
    Blocks blocks;
    for (const Measurement* m : subjects_of(record)) {
        if (m->ports.empty()) continue;
        const std::vector<PortUse> ports = ports_to_show(*m);
        std::string caption =
            fmt::format("In {}, over {}.", describe(m->plan), counted(m->total().operations, "operation"));
        if (ports.size() < m->ports.size())
            caption += fmt::format(" These are the busiest and the idlest of {}. The record has all.",
                                   m->ports.size());
        Bars bars{{"ranks", "port", "sent", "and"},
                  bytes_axis(real(m->in_all(load_of(std::ranges::max(ports, {}, load_of))).count))};
        for (const PortUse& port : ports) bars.lines.push_back(line_of_port(record.cluster, *m, port));
        blocks.insert(
            blocks.end(),
            {std::move(bars),
             Legend{"The figure and the upper bar are the payload sent, and the lower bar is that received."},
             Caption{caption}});
    }
    return blocks;
}

}  // namespace wiregap::document

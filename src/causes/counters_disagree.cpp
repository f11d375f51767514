#include "causes/cause.hpp"
#include "expect/formulas.hpp"
#include "workload/collective/work.hpp"
#include "workload/session.hpp"

namespace wiregap::causes {

// A few messages do not divide evenly among the rails.
static bool is_striped_evenly(const Measurement& m, const Transfer& transfer) {
    const double repeats =
        is_stream(m.plan.workload) ? real(m.total().operations) / real(m.samples.size()) : 1;
    return m.plan.rails() == 1 ||
           transfer.bytes / transfer.message * repeats >= threshold::fewest_striped_messages;
}

// Most of what it sends is then acknowledgements.
static bool mostly_receives(const Measurement& m, const PortCounters& counters) {
    return std::ranges::any_of(m.ports, [&](const PortUse& port) {
        return port.rank == counters.rank && port.device == counters.device && port.received > port.sent * 2;
    });
}

static Result check_counters_agree(const Record& record) {
    for (const Measurement& measurement : record.measurements) {
        const Plan& plan = measurement.plan;
        if (measurement.total().wall < threshold::shortest_counted_run || !has_known_work(plan)) continue;
        for (const PortLoad& load : port_loads(record.cluster, plan, traffic_of(plan), Direction::out)) {
            const Port* port = record.cluster.port(load.rank, load.device).port;
            const auto counters = std::ranges::find_if(measurement.counters, [&](const PortCounters& c) {
                return record.cluster.port(c.rank, c.device).port == port;
            });
            if (counters == measurement.counters.end() || !counters->growth.contains("sent_bytes") ||
                load.transfers[0].message < threshold::smallest_counted_message ||
                // Beside a few tokens, so do the counts and the credits.
                (plan.moe && load.transfers[0].bytes < threshold::smallest_counted_message * 8) ||
                mostly_receives(measurement, *counters) || !is_striped_evenly(measurement, load.transfers[0]))
                continue;
            Bytes sent;
            for (const Transfer& transfer : load.transfers)
                sent.count += static_cast<std::uint64_t>(real(measurement.total().bytes.count) *
                                                         (transfer.bytes / logical_bytes(plan)));
            const double ratio = Bytes{counters->growth.at("sent_bytes")} / sent;
            if (ratio >= threshold::least_counted_share &&
                ratio * packet_efficiency(port->framing, plan.settings.mtu.value_or(port->mtu)) <=
                    threshold::most_counted_share)
                continue;
            return Finding{
                .rule = {},
                .ranks = {load.rank},
                .evidence = fmt::format(
                    "During {}, {} counted {:.2f} times the payload sent through it: {}.", describe(plan),
                    record.cluster.describe(load.rank, load.device), ratio,
                    ratio < 1 ? "the bytes took another way" : "it sent packets again, or has other users"),
                .command = measurement.command};
        }
    }
    return Unknown{};
}

const Cause counters_disagree{
    .id = "counters-disagree",
    .layer = Layer::accounting,
    .commonness = 50,
    .title = "A port counted far more or fewer bytes than the run sent through it.",
    .signal =
        "Fewer means that the bytes took another way; more, that the port sent them twice or has other "
        "users.",
    .quiet =
        "Headers and acknowledgements are allowed for, and short runs are left alone, since some drivers "
        "count late.",
    .fix = "See what else uses the port, and which way the route goes.",
    .check = check_counters_agree,
};

}  // namespace wiregap::causes

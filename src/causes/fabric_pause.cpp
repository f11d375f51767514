#include "causes/cause.hpp"
#include "evidence/loss.hpp"

namespace wiregap::causes {

static Result fabric_pause_in(const Record& record) {
    Result result = Unknown{};
    for (const Measurement& m : record.measurements)
        for (const PortCounters& port : m.counters) {
            const auto pause = m.samples.empty() ? std::nullopt : pause_in(record.cluster, port);
            if (!pause) continue;
            const double share = *pause / m.total().wall;
            if (share < threshold::costly_pauses) {
                result = worse_of(result, Clear{});
                continue;
            }
            const bool is_alone = m.plan.pairs.size() == 1;
            Finding finding = problem_if(
                is_alone && falls_short(m),
                fmt::format("During {}{}, the fabric told {} to wait for {:.0f}% of the time or more.",
                            describe(m.plan), is_alone ? " on one pair alone" : "",
                            record.cluster.describe(port.rank, port.device), 100 * std::min(share, 1.0)),
                m.command);
            finding.ranks = {port.rank};
            result = worse_of(result, finding);
        }
    return result;
}

const Cause fabric_pause{
    .id = "fabric-pause",
    .layer = Layer::setup,
    .commonness = 29,
    .title = "The fabric holds a port back, with pause frames or by withholding credits.",
    .signal =
        "A port is paused, or waits for credits, for over 9% of the time while one pair runs alone and falls "
        "short.",
    .quiet =
        "Flows that meet are paused by design, so in a collective it is a note, and only beside an open "
        "loss. A receiver with a narrow "
        "PCIe link pauses its sender too, and is named first.",
    .fix =
        "Follow the pause counters from that port's switch to where they begin: a stuck receiver, other "
        "traffic in the same priority, or a slow link. On RoCE, turn on the switches' PFC watchdog.",
    .check = fabric_pause_in,
    .most_loss = 100,
    .slows = part::wire,
    .is_symptom = true,
};

}  // namespace wiregap::causes

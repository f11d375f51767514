#include "causes/cause.hpp"

const wiregap::Cause wiregap::causes::slow_node_or_link{
    .id = "slow-node-or-link",
    .layer = Layer::setup,
    .commonness = 27,
    .title = "One device or direction is much slower than its peers.",
    .signal =
        "In a scan, a port or a pair is over 5% slower than good pairs, in the survey and three times alone. "
        "In a diagnosis with no rating, a pair alone is over 10% slower than a good one, with no core full. "
        "With NCCL, a node or a rail alone is over 10% slower than its fellows. In a matrix of copies, a "
        "pair is under 60% as fast one way as the other, or one of four or more "
        "GPUs is under 70% of the median to the host.",
    .quiet =
        "A loss within the noise of the good pairs is not named. Pairs of GPUs may differ: some are joined "
        "by more links, or fewer bridges.",
    .fix =
        "Run it again on an idle machine. If it stays, read that device's PCIe link under load, and reseat "
        "it.",
    .check = [](const Record& record) -> Result {
        Result result = Unknown{};
        for (const Report& report : record.reports) {
            std::map<std::pair<std::optional<unsigned>, unsigned>, ByteRate> cells;
            std::vector<double> to_host;
            for (const Row& row : report.rows) {
                if (report.workload != "copy" || !row.to || !row.rate) continue;
                cells[{row.from, *row.to}] = *row.rate;
                if (!row.from) to_host.push_back(row.rate->bytes_per_s);
                result = Clear{};
            }
            const ByteRate usual{to_host.size() >= 4 ? median(to_host) : 0};
            for (const auto& [pair, rate] : cells) {
                const auto& [from, to] = pair;
                if (const auto back = from ? cells.find({to, *from}) : cells.end();
                    back != cells.end() && rate < back->second * threshold::slow_direction)
                    return note(fmt::format("GPU{} and GPU{} copy at {} one way, and at {} the other.",
                                            from.value_or(0), to, text(rate), text(back->second)));
                if (!from && rate < usual * threshold::slow_gpu)
                    return note(fmt::format("GPU{} copies at {}, and the median GPU at {}.", to, text(rate),
                                            text(usual)));
            }
        }
        return result;
    },
};

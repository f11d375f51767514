// DeepEP's tests. The "RDMA" figure also counts tokens that stay on the sender's node. In low-latency mode
// only the figure for dispatch and combine together is a rate: each half includes the wait for the other
// ranks.

#include <cmath>

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view deepep = "deepep";

// The ratio of the two figures follows from the nodes and the routing, and holds throughout a run.
bool is_another_run(const Report& report, double nvl_over_rdma) {
    if (report.rows.empty() || report.setting("mode") != "normal") return false;
    const Row& last = report.rows.back();
    return std::abs(last.extra("nvl_bytes_per_s").value_or(0) / last.rate.value_or(ByteRate{}).bytes_per_s /
                        nvl_over_rdma -
                    1) > 0.1;
}

void count_rank(Report& report, const Match& m) {
    report.ranks = std::max(report.ranks.value_or(0), m.count(1) + 1);
}

Report& report_of(Scanner& scan, Paste& paste, const char* mode) {
    Report& own = paste.report(deepep).setting("mode") == mode ? paste.report(deepep) : paste.begin(deepep);
    own.workload = "moe";
    own.unit = "GB/s";
    own.unit_bytes = 1e9;
    own.settings["mode"] = mode;
    scan.enter(deepep);
    return own;
}

void read_low_latency(Scanner& scan, Paste& paste) {
    scan.on(
        R"(rank (\d+)\] Dispatch \+ combine bandwidth: ([\d.]+) GB/s, avg_t=([\d.]+) us(?:, min_t=([\d.]+) us, max_t=([\d.]+) us)?)",
        [&](const Match& m) {
            count_rank(report_of(scan, paste, "low-latency"), m);
            Row row{.label = "dispatch and combine",
                    .rate = gigabytes_per_s(m.number(2)),
                    .mean = microseconds(m.number(3)),
                    .from = m.count(1)};
            if (m.has(4)) row.min = microseconds(m.number(4));
            if (m.has(5)) row.max = microseconds(m.number(5));
            paste.add(deepep, row);
        });
    scan.on(
        R"(rank (\d+)\] Dispatch bandwidth: ([\d.]+) GB/s, avg_t=([\d.]+) us Combine bandwidth: ([\d.]+) GB/s, avg_t=([\d.]+) us)",
        [&](const Match& m) {
            Report& own = report_of(scan, paste, "low-latency");
            count_rank(own, m);
            const std::map<std::string, double> halves{{"dispatch_bytes_per_s", m.number(2) * 1e9},
                                                       {"combine_bytes_per_s", m.number(4) * 1e9}};
            const auto recent = std::span(own.rows).last(std::min(own.rows.size(), 1024UL));
            for (Row& row : recent)
                if (row.from == m.count(1) && row.more.empty())
                    return row.more.insert(halves.begin(), halves.end());
            const double time = m.number(3) + m.number(5);
            if (time > 0)
                paste.add(
                    deepep,
                    {.label = "dispatch and combine",
                     .rate = gigabytes_per_s((m.number(2) * m.number(3) + m.number(4) * m.number(5)) / time),
                     .mean = microseconds(time),
                     .from = m.count(1),
                     .more = halves});
        });
    scan.on(R"(rank (\d+)\] Dispatch send/recv time: [\d. +]+us Combine send/recv time: [\d. +]+us)",
            [&](const Match& m) { count_rank(report_of(scan, paste, "low-latency"), m); });
}

}  // namespace

void read_deepep(Scanner& scan, Paste& paste) {
    const auto report = [&](const char* mode) -> Report& { return report_of(scan, paste, mode); };
    read_low_latency(scan, paste);
    scan.on(R"(test_internode\.py)", [report](const Match&) { report("normal"); });
    scan.on(R"(num_tokens=(\d+), hidden=(\d+),(?: num_topk_groups=\d+,)? num_topk=(\d+))",
            [&](const Match& m) {
                paste.recognise(deepep);
                paste.command["tokens"] = m.text(1);
                paste.command["hidden"] = m.text(2);
                paste.command["topk"] = m.text(3);
                paste.begin(deepep);
            });
    scan.on(
        R"((?:Best (dispatch \(\w+\)|combine): SMs|SMs) \d+, NVL chunk (\d+)(?:, RDMA chunk (\d+))?[:,] (?:[^/\[]{1,90}?[,:] )?(?:([\d.]+) GB/s \(RDMA\), )?([\d.]+) GB/s \(NVL\))",
        [&, report](const Match& m) {
            const char* mode = m.has(4) ? "normal" : "intranode";
            if (is_another_run(report(mode), m.number(5) / m.number(4))) paste.begin(deepep);
            report(mode);
            Row row{.label = m.has(1) ? m.text(1) : "tuning",
                    .rate = gigabytes_per_s(m.number(m.has(4) ? 4 : 5))};
            row.more["nvl_bytes_per_s"] = m.number(5) * 1e9;
            row.more["nvl_chunk"] = m.number(2);
            if (m.has(3)) row.more["rdma_chunk"] = m.number(3);
            paste.add(deepep, row);
        });
    scan.on(
        R"(EP: (\d+)/(\d+) ((?:\w+ )?(?:dispatch|combine)): ([\d.]+) GB/s \(SO\), ([\d.]+) GB/s \(SU\), ([\d.]+) us)",
        [&, report](const Match& m) {
            report("elastic").ranks = m.count(2);
            paste.add(deepep, {.label = m.text(3),
                               .rate = gigabytes_per_s(m.number(m.number(4) > 0 ? 4 : 5)),
                               .mean = microseconds(m.number(6)),
                               .from = m.count(1),
                               .more = {{"nvl_bytes_per_s", m.number(5) * 1e9}}});
        });
}

}  // namespace wiregap::formats

// The PyTorch script all_reduce_bench.py. Its table puts busbw before algbw. Its first versions print every
// trial of every rank, the warm-up too, in bits, and their "algo throughput" is twice algbw.

#include <algorithm>
#include <cmath>

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view torch_bench = "all_reduce_bench";

void add_trial(Paste& paste, const Row& row) {
    Report& report = paste.report(torch_bench);
    const ByteRate rate = row.rate.value_or(ByteRate{});
    const double rest = 2 - row.bus.value_or(ByteRate{}) / rate;
    // busbw over algbw is 2 - 2/n.
    if (!report.ranks && rate.bytes_per_s > 1e8 && rest > 0.03)
        report.ranks = static_cast<unsigned>(std::lround(2 / rest));
    paste.add(torch_bench, row);
}

// The first trial of each rank sets NCCL up. The figure is the median of the others.
void set_trials_apart(Report& report) {
    const std::size_t ranks = report.ranks.value_or(1);
    if (!report.settings.contains("algo_throughput") || report.rows.size() <= ranks || report.summary) return;
    std::vector<Row> steady(report.rows.begin() + static_cast<std::ptrdiff_t>(ranks), report.rows.end());
    std::ranges::sort(steady, {}, &Row::rate);
    report.summary = steady[steady.size() / 2];
    for (Row& row : std::span(report.rows).first(ranks))
        row.warmup = row.rate < steady.front().rate.value_or(ByteRate{}) * 0.9;
}

}  // namespace

void read_all_reduce_bench(Scanner& scan, Paste& paste) {
    const auto begin = [&]() -> Report& {
        Report& report = paste.begin(torch_bench);
        report.workload = "allreduce";
        scan.enter(torch_bench);
        return report;
    };
    scan.on(R"(hardware: _CudaDeviceProperties\(name='([^']+)')",
            [&](const Match& m) { paste.command["gpu"] = m.text(1); });
    scan.on(
        R"(average bandwidth of all_reduce (?:with a ([\d.]+)GB payload \(\d+ trials, (\d+) ranks\)|over (\d+) ranks))",
        [&, begin](const Match& m) {
            Report& report = begin();
            report.ranks = m.count(m.has(2) ? 2 : 3);
            if (m.has(1)) report.settings["gigabytes"] = m.text(1);
        });
    scan.on(
        R"(The ([\d.]+)GiB payload bandwidth of all_reduce over (\d+) ranks[^:]{0,60}: busbw algbw ([\d.]+) ?GBps ([\d.]+) ?GBps)",
        [&, begin](const Match& m) {
            begin().ranks = m.count(2);
            add_trial(paste, {.bytes = bytes_of(m.number(1) * 0x1p30),
                              .rate = gigabytes_per_s(m.number(4)),
                              .bus = gigabytes_per_s(m.number(3))});
        });
    scan.on("payload busbw algbw", [&, begin](const Match&) {
        begin();
        while (const auto m = scan.take(R"( ([\d.]+) ?([KMG]?)(i?)B ([\d.]+) ?GBps ([\d.]+) ?GBps)")) {
            const double unit = m->has(3) ? 1e9 : 0x1p30;  // versions that wrote KB for KiB meant GiB too
            add_trial(paste, {.bytes = bytes_of(m->number(1) * scale_of((*m)[2], 1024)),
                              .rate = ByteRate{m->number(5) * unit},
                              .bus = ByteRate{m->number(4) * unit}});
        }
    });
    scan.on(R"(algbw: ([\d.]+) (GBps|Gbps)(?: \(\S+ Gbps\))? busbw: ([\d.]+) G[Bb]ps)",
            [&, begin](const Match& m) {
                const auto size =
                    (scan.is_in(torch_bench) ? paste.report(torch_bench) : begin()).number("gigabytes");
                const double unit = m[2] == "GBps" ? 1e9 : 1e9 / 8;
                add_trial(paste, {.bytes = size ? std::optional(bytes_of(*size * 1e9)) : std::nullopt,
                                  .rate = ByteRate{m.number(1) * unit},
                                  .bus = ByteRate{m.number(3) * unit}});
            });
    scan.on(R"(data size: ([\d.]+) GB)", [&](const Match& m) { paste.command["gigabytes"] = m.text(1); });
    scan.on(R"(duration: ([\d.]+) sec algo throughput: (?:[\d.]+ bps, )?([\d.]+) Gbps busbw: ([\d.]+) Gbps)",
            [&, begin](const Match& m) {
                Report& report = scan.is_in(torch_bench) ? paste.report(torch_bench) : begin();
                report.unit = "Gbps";
                report.unit_bytes = 1e9 / 8;
                report.settings["algo_throughput"] = m.text(2);
                const Seconds time{m.number(1)};
                const ByteRate rate{m.number(2) / 2 * report.unit_bytes};
                const auto size = report.number("gigabytes");
                add_trial(paste,
                          {.bytes = size ? bytes_of(*size * 1e9) : bytes_of(rate.bytes_per_s * time.count()),
                           .rate = rate,
                           .bus = ByteRate{m.number(3) * report.unit_bytes},
                           .mean = time});
            });
    scan.at_end([&] { paste.for_each_report(torch_bench, set_trials_apart); });
}

}  // namespace wiregap::formats

// Gloo's benchmark. Its "GB/s" is GiB/s of one rank's buffer, from the mean time. Old versions give the size
// in elements alone, and the oldest no rate.

#include <algorithm>

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view gloo = "gloo";

void name_workload(Report& report) {
    const std::string algorithm = report.setting("algorithm");
    const auto has = [&](const char* part) { return contains(algorithm, part); };
    report.workload = "collective";
    for (const char* workload :
         {"reduce", "scatter", "allreduce", "allgather", "alltoall", "broadcast", "sendrecv", "barrier"})
        if (has(workload)) report.workload = workload;
    if (has("reduce_scatter")) report.workload = "reducescatter";
    if (has("halving_doubling")) report.settings["algo"] = "halving-doubling";
    if (has("allreduce_ring"))
        report.settings["algo"] = has("chunked") || has("new_") ? "ring" : "naive-ring";
    if (const auto ranks = report.number("processes")) report.ranks = static_cast<unsigned>(*ranks);
    if (report.setting("transport") != "verbs") return;
    report.settings["mtu"] = "1024";
    report.settings.emplace("completion", "event");
}

std::optional<Row> gloo_row(std::span<const Number> cells, std::size_t sizes, double unit) {
    const std::span<const Number> times = cells.subspan(sizes, 4);
    const bool has_rate = cells.size() > sizes + 4;
    if (!std::ranges::all_of(cells.first(sizes + 4), &Number::whole) ||
        !std::ranges::is_sorted(times, {}, &Number::value) || times[1].value == 0 ||
        (has_rate && cells.back().whole))
        return std::nullopt;
    const auto time = [&](std::size_t column) { return Seconds{times[column].value * unit}; };
    const Bytes size = bytes_of(cells[0].value * real(sizes == 1 ? sizeof(float) : 1));
    return Row{
        .bytes = size,
        .rate = has_rate && cells.back().value > 0 ? ByteRate{cells.back().value * 0x1p30} : size / time(1),
        .min = time(0),
        .p50 = time(1),
        .p99 = time(2),
        .max = time(3)};
}

}  // namespace

void read_gloo(Scanner& scan, Paste& paste) {
    const auto set = [&](const char* key, const std::string& value) {
        paste.command[key] = value;
        scan.enter(gloo);
    };
    scan.on(
        R"((?:allreduce|new_allreduce|cuda_allreduce|allgather|reduce_scatter|broadcast|cuda_broadcast|barrier|pairwise|alltoall|reduce|scatter|sendrecv|ALLTOALL|REDUCE|SCATTER|SENDRECV|ALLREDUCE|NEW_ALLREDUCE|CUDA_ALLREDUCE|ALLGATHER|REDUCE_SCATTER|BROADCAST|CUDA_BROADCAST|BARRIER|PAIRWISE)\w* (?:Devices?:|Options:))",
        [set](const Match& m) { set("algorithm", lower_case(m[0].substr(0, m[0].find(' ')))); });
    scan.on(R"(allreduce_(?:ring_chunked|ring|halving_doubling|bcube)\b)", [&](const Match& m) {
        paste.command["algorithm"] = m.word_before(0) == "new_" ? "new_" + m.text(0) : m.text(0);
    });
    scan.on(R"((?:ibverbs|tcp), (?:pci=(\S*), )?(?:dev|iface)=([\w.-]+)(?:, speed=(\d+))?)",
            [set](const Match& m) {
                set("transport", m[0].starts_with("tcp") ? "tcp" : "verbs");
                set("device", m.text(2));
                if (m.has(3)) set("megabits", m.text(3));
            });
    scan.on(R"((?:busy-poll)\b)", [&](const Match&) { paste.command["completion"] = "poll"; });
    scan.on(R"(processes=(\d+), inputs=\d+)", [set](const Match& m) { set("processes", m.text(1)); });
    scan.on(
        R"((size \(B\) elements|elements) min \((us|ns)\) p50 \(\w+\) p99 \(\w+\) max \(\w+\)( (?:avg|bandwidth) \(GB/s\))?)",
        [&](const Match& m) {
            Report& report = paste.begin(gloo);
            name_workload(report);
            report.unit = m.has(3) ? "GB/s" : "";
            report.unit_bytes = 0x1p30;
            const std::size_t sizes = m[1] == "elements" ? 1 : 2;
            scan.enter(gloo, [&, sizes, unit = m[2] == "ns" ? 1e-9 : 1e-6,
                              has_rate = m.has(3)](std::span<const Number> run) {
                const std::size_t width = sizes + (has_rate ? 5 : 4);
                while (run.size() >= width) {
                    const auto row = gloo_row(run.first(width), sizes, unit);
                    if (row) paste.add(gloo, *row);
                    run = run.subspan(row ? width : 1);
                }
            });
        });
}

}  // namespace wiregap::formats

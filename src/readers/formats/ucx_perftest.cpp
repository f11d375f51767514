// ucx_perftest. Its "MB/s" is MiB/s, and it prints the size nowhere. A latency test has a bandwidth column
// too, which measures no link.

#include <cmath>

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view ucx_perftest = "ucx_perftest";
constexpr std::size_t ucx_columns = 8;

Row ucx_row(const Report& report, std::span<const Number> cells) {
    const ByteRate rate{cells[5].value * 0x1p20};
    const Seconds time = microseconds(cells[3].value);
    Row row{.bytes = bytes_of(report.number("size").value_or(std::round(rate.bytes_per_s * time.count()))),
            .ops = cells[7].value,
            .mean = time};
    if (report.workload == "pingpong") {
        row.p50 = microseconds(cells[1].value);
    } else {
        row.rate = rate;
    }
    return row;
}

}  // namespace

void read_ucx_perftest(Scanner& scan, Paste& paste) {
    scan.on(R"(ucx_perftest )", [&](const Match&) {
        paste.command.clear();
        scan.enter("ucx command");
    });
    scan.option("ucx command", "t", [&](const Match& m) { paste.command.emplace("test", m.text(1)); });
    scan.option("ucx command", "s", [&](const Match& m) { paste.command["size"] = m.text(1); });
    scan.option("ucx command", "m", [&](const Match& m) {
        if (m[1].starts_with("cuda") || m[1].starts_with("rocm")) paste.command["memory"] = "gpu";
    });
    // Some versions print these before the heading, and some after.
    scan.on(R"(Message size: (\d+))", [&](const Match& m) {
        (scan.is_in(ucx_perftest) && paste.report(ucx_perftest).rows.empty()
             ? paste.report(ucx_perftest).settings
             : paste.command)["size"] = m.text(1);
    });
    scan.in(ucx_perftest, R"(Test: [a-z /]{1,40}(bandwidth|latency))", [&](const Match& m) {
        Report& report = paste.report(ucx_perftest);
        if (report.rows.empty() && m[1] == "bandwidth" && report.workload == "pingpong")
            report.workload = "send";
    });
    scan.on(R"((overhead|latency) \(usec\) bandwidth \(MB/s\) message rate \(msg/s\))", [&](const Match& m) {
        Report& report = paste.begin(ucx_perftest);
        const std::string test = report.setting("test");
        report.workload = contains(test, "get") ? "read" : contains(test, "put") ? "write" : "send";
        // Before 1.10 the heading says latency for every test.
        if (test.ends_with("_lat") || (test.empty() && m[1] == "latency")) report.workload = "pingpong";
        report.ranks = 2;
        report.unit = "MB/s";
        report.unit_bytes = 0x1p20;
        scan.enter(ucx_perftest, [&](std::span<const Number> run) {
            for (; run.size() >= ucx_columns && run[0].whole && !run[1].whole; run = run.subspan(ucx_columns))
                paste.add(ucx_perftest, ucx_row(paste.report(ucx_perftest), run));
        });
    });
    // Each row's overall figure covers all before it.
    scan.at_end([&] {
        paste.for_each_report(ucx_perftest, [](Report& report) {
            if (!report.rows.empty()) report.summary = report.rows.back();
        });
    });
}

}  // namespace wiregap::formats

#include <fmt/format.h>

#include <algorithm>

#include "render/heat_map.hpp"
#include "render/terminal.hpp"
#include "scan/ports.hpp"

namespace wiregap {
namespace {

constexpr std::size_t most_rows = 32, most_rows_with_figures = 16;
constexpr std::size_t most_findings = 24;

std::string head_of(const Record& record, const Scan& scan, Style style) {
    const Cluster& cluster = record.cluster;
    std::vector<double> rates, sustained, latencies, ceilings;
    for (const PairTest& test : scan.tests) {
        if (test.purpose != Purpose::survey) continue;
        if (const auto rate = test.rate()) rates.push_back(rate->bytes_per_s);
        if (const auto rate = test.sustained_rate()) sustained.push_back(rate->bytes_per_s);
        if (test.ceiling) ceilings.push_back(test.ceiling->bytes_per_s);
        if (test.latency) latencies.push_back(test.latency->p50.count());
    }
    std::string lines =
        style.bold(printable(fmt::format(
            "scan, {} on {}, {}, writes of {}{}: {} of {} pairs in {}", counted(scan.ports.size(), "port"),
            counted(cluster.known_hosts(), "host"), cluster.library.value_or(cluster.transport),
            text(scan.size), !scan.ports.empty() && scan.ports[0].gpu ? " in GPU memory" : "",
            scan.pairs_tried, scan.pairs, counted(scan.rounds, "round")))) +
        "\n\n";
    std::vector<std::vector<std::string>> rows{{"", "worst", "median", "best", "ceiling"}};
    const auto rate_at = [&](double share) { return text(ByteRate{quantile(rates, share)}); };
    const auto time_at = [&](double share) { return text(Seconds{quantile(latencies, share)}); };
    if (!rates.empty())
        rows.push_back({"each way", rate_at(0), rate_at(0.5), rate_at(1),
                        ceilings.empty() ? "" : text(ByteRate{median(ceilings)})});
    const auto sustained_at = [&](double share) { return text(ByteRate{quantile(sustained, share)}); };
    if (sustained != rates)
        rows.push_back({"with stalls", sustained_at(0), sustained_at(0.5), sustained_at(1), ""});
    if (!latencies.empty()) rows.push_back({"latency", time_at(1), time_at(0.5), time_at(0), ""});
    return lines + columns(rows, style);
}

std::string cell_of(const HeatMap::Cell& cell, ByteRate usual, bool with_figures, Style style) {
    const std::size_t width = with_figures ? 4 : 2;
    if (cell.failed) return style.bad(fmt::format("{:>{}}", "X", width));
    if (!cell.rate) return std::string(width, ' ');
    const double share = *cell.rate / usual;
    const std::string mark = with_figures    ? fmt::format("{:4.0f}", std::min(100 * share, 999.0))
                             : share >= 0.95 ? " ."
                                             : fmt::format(" {}", static_cast<int>(10 * share));
    return share >= 0.95 ? style.dim(mark) : share >= 0.8 ? style.doubtful(mark) : style.bad(mark);
}

std::string render_heat_map(const Record& record, const Scan& scan, Style style) {
    if (scan.tests.empty()) return "";
    const HeatMap map = heat_map_of(record.cluster, scan, most_rows);
    const std::size_t rows = map.labels.size();
    const bool with_figures = rows <= most_rows_with_figures;
    const ByteRate usual = scan.usual.value_or(ByteRate{1});
    const std::size_t width =
        std::min(std::ranges::max_element(map.labels, {}, &std::string::size)->size(), 36UL);
    std::string lines = "\n  From each row to each column, in the same order";
    if (scan.usual) lines += fmt::format(", {} of {}", with_figures ? "in %" : "in tenths", text(usual));
    lines += with_figures ? ".\n" : "; a dot is 95% or more.\n";
    if (map.ports_a_row > 1)
        lines += fmt::format("  A row holds {} ports, and a cell shows its worst pair.\n", map.ports_a_row);
    if (std::ranges::count(map.cells, true, &HeatMap::Cell::failed) != 0) lines += "  X is a failure.\n";
    lines = style.dim(lines);
    if (with_figures) {
        lines += std::string(width + 3, ' ');
        for (const std::string& label : map.labels)
            lines += fmt::format("{:>4.4}", printable(label.substr(0, label.find(' '))));
        lines += '\n';
    }
    for (std::size_t from = 0; from < rows; ++from) {
        std::string line = fmt::format("  {:<{}.{}} ", printable(map.labels[from]), width, width);
        for (std::size_t to = 0; to < rows; ++to)
            line += cell_of(map.at(from, to), usual, with_figures, style);
        lines += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    }
    return lines;
}

}  // namespace

std::vector<std::vector<std::string>> incast_rows(const Cluster& cluster, const Scan& scan) {
    std::vector<Incast> incasts = scan.incasts;
    std::ranges::stable_sort(incasts, {}, &Incast::rate);
    incasts.resize(std::min(incasts.size(), most_rows_with_figures));
    const auto figure = [](const auto& value) { return value ? text(*value) : "-"; };
    const auto count = [](std::optional<std::uint64_t> value) {
        return value ? std::to_string(*value) : "-";
    };
    std::vector<std::vector<std::string>> rows{
        {"receiver", "senders", "rate", "ceiling", "paused", "congestion notices", "lost packets"}};
    for (const Incast& incast : incasts)
        rows.push_back(
            {printable(describe(cluster, scan.ports[incast.receiver])), std::to_string(incast.senders.size()),
             incast.failure ? "failed" : figure(incast.rate), figure(incast.ceiling),
             incast.paused ? fmt::format("{:.0f}%", 100 * std::min(*incast.paused / incast.time, 1.0)) : "-",
             count(incast.marked), count(incast.lost)});
    return rows;
}

std::string render_scan(const Record& record, Style style) {
    const Scan& scan = record.scan.value();
    std::string lines =
        head_of(record, scan, style) + render_heat_map(record, scan, style) + '\n' +
        (scan.incasts.empty() ? ""
                              : style.dim("  Incasts, the slowest first.\n") +
                                    columns(incast_rows(record.cluster, scan), style) + '\n') +
        paragraph("Ended:", record.error.value_or(""), style) + paragraph("Verdict:", scan.summary, style);
    Record shown;
    const auto first = std::span(record.findings).first(std::min(record.findings.size(), most_findings));
    shown.findings.assign(first.begin(), first.end());
    lines += render_findings(shown, style);
    if (first.size() < record.findings.size())
        lines += fmt::format("\n--json and --html have {} more.\n",
                             counted(record.findings.size() - first.size(), "finding"));
    if (!scan.exclude.empty())
        lines +=
            '\n' +
            command_line("Avoid:", "--exclude=" + shell_word(fmt::format("{}", fmt::join(scan.exclude, ","))),
                         style);
    return lines;
}

}  // namespace wiregap

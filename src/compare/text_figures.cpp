// The figures of other tools, in the terms of wiregap's own wherever they mean the same.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "compare/figure.hpp"

namespace wiregap {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) != 0;
}

Facts report_facts(const Report& report) {
    Facts facts = report.settings;
    // These are results, or part of the variant, or said twice.
    for (const char* key : {"average_bus_bandwidth", "algo_throughput", "retransmits", "processes_listed",
                            "processes", "gigabytes", "size", "bidirectional", "pairs", "mode", "algo"})
        facts.erase(key);
    if (report.settings.contains("algo")) facts["algorithm"] = report.setting("algo");
    if (facts.erase("relaxed_ordering") != 0)
        facts["relaxed ordering"] = lower_case(report.setting("relaxed_ordering"));
    if (const auto gpus = report.number("gpus_a_process")) facts["gpus_a_process"] = fmt::format("{}", *gpus);
    if (report.source == "perftest") facts.insert({{"transport", "verbs"}, {"memory", "host"}});
    if (report.ranks) facts["ranks"] = std::to_string(*report.ranks);
    if (report.nodes) facts["nodes"] = std::to_string(*report.nodes);
    facts["tool"] = report.source;
    return facts;
}

// Returns what is left of the label.
std::string take_facts_from(const Row& row, const Report& report, Facts& facts) {
    if (const auto batch = row.extra("batch")) facts["blocks"] = fmt::format("{}", *batch);
    const std::size_t space = std::min(row.label.find(' '), row.label.size());
    if (report.source == "nccl-tests") {
        facts["dtype"] = row.label.substr(0, space);
        if (space < row.label.size()) facts["op"] = row.label.substr(space + 1);
    } else if (row.label.starts_with("dispatch (")) {
        facts["dtype"] = lower_case(row.label.substr(space + 2, row.label.size() - space - 3));
        return "dispatch";
    }
    return is_one_of(report.workload, {"moe", "copy"}) ? row.label : "";
}

std::string meaning_of(const Row& row, const Report& report, std::string words) {
    const auto add = [&](const std::string& more) { words += (words.empty() ? "" : ", ") + more; };
    if (report.settings.contains("mode")) add(report.setting("mode"));
    if (report.settings.contains("bidirectional")) add("both ways");
    if (report.number("pairs") > 1.0) add(report.setting("pairs") + " pairs");
    // perftest halves the round trip of a write or a send only.
    if (report.workload == "pingpong" && is_one_of(report.setting("verb"), {"read", "atomic"}))
        add("a whole " + report.setting("verb"));
    // Only nccl-tests is known to count a buffer of blocks as wiregap does.
    if (report.source != "nccl-tests" && is_one_of(report.workload, {"allgather", "reducescatter", "alltoall",
                                                                     "gather", "scatter", "sendrecv"}))
        add("as " + report.source + " counts");
    if (row.from) add(fmt::format("from {}", *row.from));
    if (row.to) add(fmt::format("to {}", *row.to));
    return words;
}

Pace pace_of(const Figure& figure, const Report& report) {
    const std::string device = report.setting("device");
    const bool is_software = device.starts_with("rxe") || device.starts_with("siw");
    if (report.workload.starts_with("disk")) return paces::disk;
    if (device == "lo" ||
        (report.settings.contains("loopback") && (is_software || report.source == "iperf3")))
        return paces::cpu;
    // These run on shared memory and on sockets too, and do not say.
    if (is_software || is_one_of(report.source, {"osu", "ucx_perftest", "gloo", "iperf3", "nixlbench"}))
        return paces::unknown;
    const Bytes bulk = report.source == "perftest" ? 64_KiB : 4_MiB;
    return figure.rate && figure.bytes.value_or(bulk) >= bulk ? paces::bulk_hardware : paces::hardware;
}

double rounding_of(ByteRate rate, const Report& report) {
    if (report.unit_bytes <= 0) return 0;
    const double hundredths = rate.bytes_per_s / report.unit_bytes * 100;
    for (const double steps : {hundredths, 10 * hundredths})
        if (steps > 0.5 && std::abs(steps - std::round(steps)) < 1e-6) return 0.5 / steps;
    return 0;
}

void take_speed(Figure& figure, const Row& row, const Report& report) {
    const auto positive = [](std::optional<Seconds> time) {
        return time > Seconds{1e-12} ? time : std::nullopt;
    };
    const auto mean = positive(row.mean);
    const bool is_latency = is_one_of(report.workload, {"pingpong", "barrier"});
    // nccl-tests' time has more digits than a small rate, and OSU's collectives have no rate.
    const bool goes_by_time = row.rate ? report.source == "nccl-tests" && row.rate < ByteRate{10e9} &&
                                             report.setting("times") != "cpu"
                                       : is_one_of(report.workload, {"allreduce", "reduce", "broadcast"});
    if (goes_by_time && mean && row.bytes > Bytes{}) {
        figure.rate = *row.bytes / *mean;
    } else if (row.rate > ByteRate{1e-3} && !is_latency) {
        figure.rate = row.rate;
        figure.noise.rounding = rounding_of(*row.rate, report);
    } else {
        figure.median_time = positive(row.p50);
        figure.mean_time = mean;
    }
}

}  // namespace

std::vector<Figure> figures_of(const Report& report) {
    const bool has_rough_size = is_one_of(report.source, {"load-test", "all_reduce_bench"}) ||
                                (report.source == "ucx_perftest" && !report.settings.contains("size"));
    const Facts common = report_facts(report);
    std::vector<Figure> figures;
    // Beside a summary, the rows are the trials or the intervals of one figure.
    std::vector<double> trials;
    for (const Row& row : report.rows)
        if (!row.warmup && row.rate > ByteRate{1e-3}) trials.push_back(row.rate.value().bytes_per_s);
    for (const Row& row : report.summary ? std::span(&*report.summary, 1) : std::span(report.rows)) {
        if (row.warmup || row.label == "tuning") continue;
        const auto facts = std::make_shared<Facts>(common);
        Figure figure{.workload = report.workload,
                      .bytes = report.workload == "barrier" ? Bytes{} : row.bytes,
                      .sizing = has_rough_size ? Sizing::rough : Sizing::exact,
                      .variant = meaning_of(row, report, take_facts_from(row, report, *facts)),
                      .settings = facts,
                      .wrong_data = row.verified == false};
        take_speed(figure, row, report);
        figure.noise.pace = pace_of(figure, report);
        if (report.summary && figure.rate && trials.size() > 1)
            figure.noise = {figure.noise.pace, trials.size(), noise_of({}, trials).spread,
                            figure.noise.rounding};
        if (figure.rate || figure.median_time || figure.mean_time) figures.push_back(std::move(figure));
    }
    return figures;
}

}  // namespace wiregap

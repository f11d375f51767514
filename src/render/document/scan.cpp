#include <fmt/core.h>

#include <algorithm>

#include "render/document/sections.hpp"
#include "render/heat_map.hpp"

namespace wiregap::document {
namespace {

// Each shade of a measured pair begins at such a share of the usual rate.
constexpr std::array shade_floors{0.95, 0.85, 0.7, 0.5, 0.0};
constexpr std::size_t failed_shade = shade_floors.size();
constexpr std::size_t untried_shade = failed_shade + 1;

std::size_t shade_of(double share) {
    return static_cast<std::size_t>(
        std::ranges::count_if(shade_floors, [&](double floor) { return floor > 0 && share < floor; }));
}

// A scan that ended early may not have worked it out.
std::optional<ByteRate> usual_rate(const Scan& scan) {
    if (scan.usual) return scan.usual;
    std::vector<double> rates;
    for (const PairTest& test : scan.tests)
        if (const auto rate = test.rate()) rates.push_back(rate->bytes_per_s);
    return rates.empty() ? std::nullopt : std::optional(ByteRate{median(std::move(rates))});
}

std::string label_of(const Cluster& cluster, const ScanPort& port) {
    return fmt::format("{} {}, rank {}", name_of(cluster, cluster.host_of(port.rank)), port.device,
                       port.rank);
}

Heat heat_of(const HeatMap& map, ByteRate usual) {
    Heat heat{map.labels,
              {},
              {"95% or more", "85 to 95%", "70 to 85%", "50 to 70%", "under 50%", "failed", "not tried"}};
    for (const HeatMap::Cell& cell : map.cells) {
        if (cell.failed) {
            heat.squares.push_back({failed_shade, "×", "failed"});
        } else if (cell.rate) {
            const double share = *cell.rate / usual;
            heat.squares.push_back({shade_of(share), fmt::format("{:.0f}%", 100 * share), text(*cell.rate)});
        } else {
            heat.squares.push_back({untried_shade});
        }
    }
    return heat;
}

Card coverage_of(const Cluster& cluster, const Scan& scan) {
    Card card;
    std::string words =
        fmt::format("{} of {} in {}, with messages of {}.", scan.pairs_tried, counted(scan.pairs, "pair"),
                    counted(scan.rounds, "round"), text(scan.size));
    if (scan.pairs_tried < scan.pairs)
        words += fmt::format(" {}% were not tried.",
                             significant(100 * real(scan.pairs - scan.pairs_tried) / real(scan.pairs)));
    if (scan.budget_needed)
        words += fmt::format(" All of them need a budget of {}.", text(*scan.budget_needed));
    card.say("Tried", words);
    std::vector<std::string> names;
    for (const ScanPort& port : scan.down) names.push_back(label_of(cluster, port));
    card.say("Down", some_of(names, 32));
    names.clear();
    for (const LostRank& lost : scan.lost) names.push_back(fmt::format("rank {} ({})", lost.rank, lost.why));
    card.say("Lost", some_of(names, 32));
    return card;
}

}  // namespace

Blocks heat_blocks(const Record& record) {
    if (!record.scan) return {};
    const Scan& scan = *record.scan;
    if (scan.tests.empty()) return {coverage_of(record.cluster, scan)};
    const HeatMap map = heat_map_of(record.cluster, scan, 64);
    const auto usual = usual_rate(scan);
    std::string words = "Each row sends to each column.";
    if (usual)
        words += fmt::format(" Shares are of the usual rate, {} ({}).", text(*usual), text(in_bits(*usual)));
    if (map.ports_a_row > 1)
        words += fmt::format(" A row holds up to {} ports, and a square shows the worst of its pairs.",
                             map.ports_a_row);
    return {Caption{words}, heat_of(map, usual.value_or(ByteRate{1})), coverage_of(record.cluster, scan)};
}

Blocks incast_blocks(const Record& record) {
    if (!record.scan || record.scan->incasts.empty()) return {};
    return {Table{incast_rows(record.cluster, *record.scan), true},
            Caption{"Several ports write to one at once. The slowest receivers come first."}};
}

Blocks scanned_port_blocks(const Record& record) {
    const auto usual = record.scan ? usual_rate(*record.scan) : std::nullopt;
    if (!usual) return {};
    std::map<std::pair<unsigned, bool>, std::vector<double>> rates;  // by port, and whether it sent
    for (const PairTest& test : record.scan->tests) {
        const auto rate = test.rate();
        if (test.purpose != Purpose::survey || !rate) continue;
        rates[{test.ports.from, true}].push_back(rate->bytes_per_s);
        rates[{test.ports.to, false}].push_back(rate->bytes_per_s);
    }
    if (rates.empty()) return {};
    Bars bars{.head = {"direction", "port", "median", "share"}, .guides = {usual->bytes_per_s}};
    for (const auto& [end, values] : rates) {
        const ByteRate rate{median(values)};
        const bool is_slow = shade_of(rate / *usual) != 0;
        bars.lines.push_back({end.second ? "sends" : "receives",
                              label_of(record.cluster, record.scan->ports.at(end.first)),
                              text(rate),
                              fmt::format("{:.0f}% of the usual, with {}", 100 * (rate / *usual),
                                          counted(values.size(), "partner")),
                              is_slow ? Tone::doubtful : Tone::muted,
                              {{0, rate.bytes_per_s, is_slow ? Tone::doubtful : Tone::accent}}});
    }
    const auto rate_of_line = [](const Bars::Line& line) { return line.spans[0].to; };
    std::ranges::stable_sort(bars.lines, {}, rate_of_line);
    bars.lines.resize(std::min<std::size_t>(bars.lines.size(), 10));
    bars.axis = rate_axis(std::max(usual->bytes_per_s, rate_of_line(bars.lines.back())));
    return {bars,
            Caption{"The median over each port's partners, of the pairs that worked. Only the findings say "
                    "who is at fault."},
            Legend{"The dashed line is the usual rate."}};
}

}  // namespace wiregap::document

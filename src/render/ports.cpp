#include <fmt/format.h>

#include <algorithm>

#include "render/terminal.hpp"
#include "render/wording.hpp"

namespace wiregap {
namespace {

std::string port_table(const Cluster& cluster, const Measurement& m, Style style) {
    const std::vector<PortUse> ports = ports_to_show(m);
    const Bytes most = load_of(std::ranges::max(ports, {}, load_of));
    std::string title =
        fmt::format("Ports in {}, over {}", describe(m.plan), counted(m.total().operations, "operation"));
    if (ports.size() < m.ports.size())
        title += fmt::format(": the busiest and the idlest of {}. The record has all", m.ports.size());
    const bool is_rated =
        std::ranges::any_of(ports, [](const PortUse& port) { return port.busy.has_value(); });
    std::vector<std::vector<std::string>> rows{
        {"port", "ranks", "received", "sent", "with headers", "counted", "of rating"}};
    std::vector<double> bars;
    for (const PortUse& port : ports) {
        const auto counted = m.counted_by(port);
        const double share = m.share_of(port).value_or(0);
        rows.push_back({cluster.describe(port.rank, port.device), ranks_of(port),
                        rounded(m.in_all(port.received)), rounded(m.in_all(port.sent)),
                        rounded(m.in_all(port.on_the_wire)), counted ? rounded(*counted) : "-",
                        is_rated ? fmt::format("{:.0f}%", 100 * share) : ""});
        bars.push_back(is_rated ? share : load_of(port) / most);
    }
    return title + ":\n" + columns(std::move(rows), style, bars);
}

// One link needs none, nor does a ladder whose ranks have a port each.
bool needs_table(const Measurement& m, bool is_bench) {
    if (m.plan.moe || m.plan.rails() > 1) return !m.ports.empty();
    return m.ports.size() > 2 && (is_bench || std::ranges::any_of(m.ports, [](const PortUse& port) {
                                      return port.ranks.size() != 1;
                                  }));
}

}  // namespace

std::vector<PortUse> ports_to_show(const Measurement& m) {
    constexpr std::size_t most_shown = 32;
    std::vector<PortUse> ports = m.ports;
    if (ports.size() <= most_shown) return ports;
    std::ranges::stable_sort(ports, std::greater(), load_of);
    ports.erase(ports.begin() + most_shown / 2, ports.end() - most_shown / 2);
    return ports;
}

std::string ranks_of(const PortUse& port) {
    if (port.ranks.empty()) return "idle";
    return port.ranks.size() > 8 ? counted(port.ranks.size(), "rank")
                                 : fmt::format("{}", fmt::join(port.ranks, ","));
}

std::vector<const Measurement*> subjects_of(const Record& record) {
    const bool is_bench = !record.diagnosis || !record.diagnosis->plan;
    std::vector<const Measurement*> shown =
        is_bench ? best_of_each_phase(record.measurements) : std::vector<const Measurement*>();
    for (const Measurement& m : record.measurements)
        if (is_bench ? shown.empty() && &m == &record.measurements.back() : m.plan == record.diagnosis->plan)
            shown.push_back(&m);
    std::erase_if(shown, [](const Measurement* m) { return m->samples.empty(); });
    return shown;
}

std::string render_ports(const Record& record, Style style) {
    const bool is_bench = !record.diagnosis || !record.diagnosis->plan;
    std::string lines;
    for (const Measurement* m : subjects_of(record)) {
        if (!needs_table(*m, is_bench)) continue;
        const std::string table = port_table(record.cluster, *m, style);
        lines += is_bench ? '\n' + table : table + '\n';
    }
    return lines;
}

}  // namespace wiregap

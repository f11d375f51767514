#include "render/heat_map.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace wiregap {

HeatMap heat_map_of(const Cluster& cluster, const Scan& scan, std::size_t most_rows) {
    const auto host_of = [&](std::size_t port) { return cluster.ranks[scan.ports[port].rank].host; };
    std::vector<std::size_t> order(scan.ports.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, host_of);
    HeatMap map{.labels = {}, .ports_a_row = std::max(divide_up(order.size(), most_rows), 1UL)};
    std::vector<std::size_t> row_of(order.size());
    for (std::size_t first = 0; first < order.size(); first += map.ports_a_row) {
        const std::size_t last = std::min(first + map.ports_a_row, order.size()) - 1;
        for (std::size_t i = first; i <= last; ++i) row_of[order[i]] = map.labels.size();
        const ScanPort& from = scan.ports[order[first]];
        const ScanPort& to = scan.ports[order[last]];
        const auto host = [&](const ScanPort& port) { return name_of(cluster, cluster.host_of(port.rank)); };
        const bool has_hosts = cluster.known_hosts() > 1;
        if (first == last) {
            map.labels.push_back(
                fmt::format("{} {}{}", from.rank, has_hosts ? host(from) + ' ' : "", from.device));
        } else if (has_hosts) {
            map.labels.push_back(host(from) == host(to) ? host(from) : host(from) + ".." + host(to));
        } else {
            map.labels.push_back(fmt::format("{}..{}", from.rank, to.rank));
        }
    }
    map.cells.resize(map.labels.size() * map.labels.size());
    for (const PairTest& test : scan.tests) {
        if (test.purpose != Purpose::survey) continue;
        auto& cell = map.cells[row_of[test.ports.from] * map.labels.size() + row_of[test.ports.to]];
        cell.failed = cell.failed || test.failure;
        if (const auto rate = test.sustained_rate()) cell.rate = std::min(*rate, cell.rate.value_or(*rate));
    }
    return map;
}

}  // namespace wiregap

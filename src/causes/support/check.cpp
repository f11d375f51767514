#include "causes/cause.hpp"

namespace wiregap {

const Route* Change::library_route() const {
    const bool is_between_gpus = below.gpu && transport_of(cluster).shares_memory;
    const bool brings_one = what == RungKind::transport || what == RungKind::library;
    return brings_one && !is_between_gpus && measured != nullptr && measured->route ? &*measured->route
                                                                                    : nullptr;
}

static int weight_of(const Result& result) {
    if (const auto* finding = std::get_if<Finding>(&result))
        return finding->severity == Severity::problem ? 5 : 4;
    if (const auto* clear = std::get_if<Clear>(&result)) return clear->why.empty() ? 1 : 2;
    return std::get<Unknown>(result).needs.empty() ? 0 : 3;
}

Result causes::worse_of(Result a, Result b) {
    return weight_of(b) > weight_of(a) ? std::move(b) : std::move(a);
}

Result causes::over_hosts(const Record& record, Result (*check)(const Record&, const Host&),
                          Unknown if_none) {
    const Cluster& cluster = record.cluster;
    if (cluster.hosts.empty()) return if_none;
    Result worst = Unknown{};
    std::set<std::size_t> hosts;  // that are as bad as that
    for (std::size_t host = 0; host < cluster.hosts.size(); ++host) {
        Result result = check(record, cluster.hosts[host]);
        if (weight_of(result) < weight_of(worst)) continue;
        if (weight_of(result) > weight_of(worst)) hosts.clear();
        if (hosts.empty()) worst = std::move(result);
        hosts.insert(host);
    }
    if (auto* finding = std::get_if<Finding>(&worst)) {
        finding->basis = Basis::derived;
        for (unsigned rank = 0; rank < cluster.ranks.size(); ++rank)
            if (hosts.contains(cluster.ranks[rank].host)) finding->ranks.push_back(rank);
        if (cluster.hosts.size() > 1)
            finding->evidence.insert(
                0,
                fmt::format(
                    "On {}{}: ", name_of(cluster, cluster.hosts[*hosts.begin()]),
                    hosts.size() > 1 ? ", and likewise on " + counted(hosts.size() - 1, "other host") : ""));
    }
    return worst;
}

}  // namespace wiregap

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
    std::vector<const Host*> hosts;  // that are as bad as that
    std::vector<unsigned> ranks;     // those that their findings name, or else all of theirs
    for (const Host& host : cluster.hosts) {
        Result result = check(record, host);
        if (weight_of(result) < weight_of(worst)) continue;
        if (weight_of(result) > weight_of(worst)) {
            hosts.clear();
            ranks.clear();
            worst = result;
        }
        hosts.push_back(&host);
        const auto* finding = std::get_if<Finding>(&result);
        for (unsigned rank = 0; finding != nullptr && rank < cluster.ranks.size(); ++rank)
            if (finding->ranks.empty() ? &cluster.host_of(rank) == &host
                                       : std::ranges::count(finding->ranks, rank) != 0)
                ranks.push_back(rank);
    }
    if (auto* finding = std::get_if<Finding>(&worst)) {
        finding->basis = Basis::derived;
        finding->ranks = ranks;
        const std::string others =
            hosts.size() > 1 ? ", and likewise on " + counted(hosts.size() - 1, "other host") : "";
        if (cluster.hosts.size() > 1)
            finding->evidence.insert(0, fmt::format("On {}{}: ", name_of(cluster, *hosts[0]), others));
    }
    return worst;
}

}  // namespace wiregap

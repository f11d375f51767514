#include "run/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "transport/transports.hpp"

namespace wiregap {
namespace {

// Why these ranks cannot use the transport, if they cannot.
std::optional<std::string> obstacle(const std::vector<Answer>& answers) {
    for (std::size_t rank = 0; rank < answers.size(); ++rank) {
        const Answer& answer = answers[rank];
        const std::string where = rank == 0 ? "" : fmt::format("on rank {}, ", rank);
        if (!answer.host) return where + answer.error.value_or("no answer");
        if (std::ranges::none_of(ports_of(*answer.host), [](PortRef ref) { return ref.port->active; }))
            return where + "no port is active";
    }
    return std::nullopt;
}

std::string active_devices(const Host& host) {
    std::vector<std::string> names;
    for (const PortRef ref : ports_of(host))
        if (ref.port->active) names.push_back(device_name(ref));
    return fmt::format("{}", fmt::join(names, ", "));
}

// "mlx5_0" stands for its first active port, and "mlx5_0:1" is accepted for a NIC of one port too.
std::string named_device(const Host& host, const std::string& wanted, const std::string& transport) {
    bool exists = false;
    for (const PortRef ref : ports_of(host)) {
        if (wanted != ref.nic->name && wanted != fmt::format("{}:{}", ref.nic->name, ref.port->number))
            continue;
        if (ref.port->active) return device_name(ref);
        exists = true;
    }
    throw UsageError(fmt::format("--device: '{}' {} on {}; the active {} devices there are {}", wanted,
                                 exists ? "is down" : "was not found", host.name, transport,
                                 active_devices(host)));
}

}  // namespace

Cluster place_ranks(const Ask& ask, const Request& request, std::vector<std::string>& notes) {
    Cluster cluster{.transport = request.transport.value_or("verbs"),
                    .hosts = {},
                    .ranks = {},
                    .link_rate = request.link_rate};
    const auto survey = [&] {
        return ask({.verb = Verb::survey, .tentative = true, .transport = cluster.transport});
    };
    std::vector<Answer> answers = survey();
    if (const auto reason = obstacle(answers); reason && !request.transport) {
        notes.push_back(fmt::format("Using tcp, since verbs is not available: {}.", *reason));
        cluster.transport = "tcp";
        answers = survey();
    }
    if (const auto reason = obstacle(answers))
        throw RunError(fmt::format("{} is not available: {}", cluster.transport, *reason));

    for (const Answer& answer : answers) {
        const Host& host = answer.host.value();
        const auto known = std::ranges::find_if(cluster.hosts, [&](const Host& other) {
            return other.machine == host.machine && other.network == host.network;
        });
        cluster.ranks.push_back({static_cast<unsigned>(known - cluster.hosts.begin()), ""});
        if (known == cluster.hosts.end()) cluster.hosts.push_back(host);
    }
    if (find_transport(cluster.transport).shares_memory && cluster.hosts.size() > 1)
        throw UsageError(
            fmt::format("--transport {} needs all ranks on one host, and these are on {}; use verbs or tcp",
                        cluster.transport, cluster.hosts.size()));

    std::vector<unsigned> local_ranks(cluster.hosts.size());
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        const Host& host = cluster.host_of(rank);
        const unsigned local_rank = local_ranks[cluster.ranks[rank].host]++;
        std::vector<std::string> named;
        for (const std::string& wanted : answers[rank].devices)
            named.push_back(named_device(host, wanted, cluster.transport));
        cluster.ranks[rank].device =
            named.empty() ? default_device(cluster, rank) : named[local_rank % named.size()];
    }
    return cluster;
}

}  // namespace wiregap

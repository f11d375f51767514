#include "causes/cause.hpp"

namespace wiregap::causes {

static Result subnet_manager_on(const Record& /*record*/, const Host& host) {
    std::vector<PortRef> waiting = ports_of(host);
    std::erase_if(waiting, [](PortRef ref) { return !ref.port->awaits_manager; });
    if (waiting.empty()) return Unknown{};
    const auto is_needed = [&](PortRef ref) {
        return fabric_ports(host).empty() || is_near_a_gpu(host, *ref.nic);
    };
    Finding finding = problem_if(
        std::ranges::any_of(waiting, is_needed),
        "The link is up, but no subnet manager has made the port active: " + list_of(waiting) + '.',
        "sminfo");
    finding.remedy = "Start a subnet manager on that fabric: on a switch, or opensm on one host.";
    return finding;
}

static Result failed_connection(const Record& record) {
    for (const Sign sign : {Sign::queue_pair_refused, Sign::retries_exceeded})
        if (const auto words = record.log.sign(sign))
            return problem("A queue pair did not reach its peer: " + *words + '.');
    return subject_of(record) != nullptr ? Result(Clear{}) : Unknown{};
}

const Cause unreachable_paths{
    .id = "unreachable-paths",
    .layer = Layer::setup,
    .commonness = 26,
    .title = "Two ports that should talk cannot reach each other.",
    .signal =
        "In a scan, a port is down, or nothing arrives from it or between two ports. "
        "An InfiniBand port waits for a subnet manager. "
        "A queue pair could not be connected, or its retries ran out (error 12). Routing, ARP with several "
        "NICs in one subnet, the GID and a mismatched MTU all end so.",
    .quiet =
        "Rails that are apart on purpose raise no error while the library keeps to them. NCCL_SOCKET_IFNAME "
        "does not choose the RDMA device.",
    .fix =
        "Try each pair of ports alone. Give each rail a subnet of its own or set arp_ignore=1 and "
        "arp_announce=2, and check the GID index and the MTU on both ends.",
    .check = either<failed_connection, on_any_host<subnet_manager_on>>,
    .most_loss = 1000,
};

}  // namespace wiregap::causes

// Whether packets, and their acknowledgements, get from one queue pair to another.
#include <cstring>

#include "model.hpp"

namespace strict_nic {
namespace {

bool is_ipv4(const ibv_gid& gid) {
    constexpr std::uint8_t prefix[12] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
    return std::memcmp(gid.raw, prefix, sizeof prefix) == 0;
}

// The functions below return what is wrong, or null.
const char* gid_fault(const QueuePair& from, const QueuePair& to) {
    const Nic &source = nic_of(from.context), &target = nic_of(to.context);
    const ibv_global_route& grh = from.rtr.ah_attr.grh;
    const std::size_t ours = grh.sgid_index, theirs = to.rtr.ah_attr.grh.sgid_index;
    if (!to.rtr.ah_attr.is_global) return "only one end has a GRH";
    if (!source.has_gid(ours) || !target.has_gid(theirs)) return "sgid_index names no GID";
    if (std::memcmp(grh.dgid.raw, target.gids[theirs].raw, sizeof grh.dgid.raw) != 0)
        return "dgid is not the GID that the peer uses";
    if (source.spec.infiniband) return nullptr;
    if (source.spec.gids[ours].interface != 0 && !source.spec.gids[ours].address.starts_with("::ffff:127."))
        return "the GID is of another namespace";
    if (source.spec.gids[ours].v2 != target.spec.gids[theirs].v2) return "GID types differ";
    if (is_ipv4(source.gids[ours]) != is_ipv4(grh.dgid)) return "GID address families differ";
    return nullptr;
}

const char* address_fault(const QueuePair& from, const QueuePair& to) {
    const Nic &source = nic_of(from.context), &target = nic_of(to.context);
    const ibv_ah_attr& address = from.rtr.ah_attr;
    if (!source.spec.active) return "sent through a port that is down";
    if (source.spec.infiniband != target.spec.infiniband) return "link layers differ";
    if (source.spec.infiniband && address.dlid != target.lid) return "dlid is not the peer's LID";
    if (address.is_global) return gid_fault(from, to);
    return source.spec.infiniband && !source.spec.needs_grh ? nullptr : "the port needs a GRH";
}

const char* connection_fault(const QueuePair& qp, const QueuePair& peer) {
    if (peer.state < IBV_QPS_RTR) return "sent to a QP that is not yet in RTR";
    if (peer.rtr.dest_qp_num != qp.qp_num) return "the peer is connected to another QP";
    if (peer.rtr.rq_psn != qp.rts.sq_psn) return "PSNs differ";
    if (peer.rtr.path_mtu != qp.rtr.path_mtu) return "path MTUs differ";
    if (peer.ece != qp.ece) return "ECE options differ";
    const unsigned ours = nic_of(qp.context).spec.pkeys.at(qp.init.pkey_index),
                   theirs = nic_of(peer.context).spec.pkeys.at(peer.init.pkey_index);
    if (((ours ^ theirs) & 0x7fff) != 0 || ((ours | theirs) & 0x8000) == 0) return "the P_Keys do not match";
    const char* outbound = address_fault(qp, peer);
    return outbound ? outbound : address_fault(peer, qp);
}

}  // namespace

QueuePair* reachable_peer(const QueuePair& qp) {
    const auto peer = std::ranges::find(world.queue_pairs, qp.rtr.dest_qp_num, &QueuePair::qp_num);
    if (peer == world.queue_pairs.end()) {
        // After a cut, ranks give up one by one and cannot agree on teardown.
        if (std::ranges::none_of(world.nics, &Nic::cut)) violate("sent to a QP that is destroyed or unknown");
        return nullptr;
    }
    if (nic_of(qp.context).cut || nic_of(peer->context).cut || peer->state == IBV_QPS_ERR) return nullptr;
    if (nic_of(qp.context).spec.rail != nic_of(peer->context).spec.rail) return nullptr;
    const char* fault = connection_fault(qp, *peer);
    if (fault) violate(fault);
    return fault ? nullptr : &*peer;
}

}  // namespace strict_nic

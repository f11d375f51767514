// Creating, connecting and destroying queue pairs.
#include "model.hpp"

namespace strict_nic {
namespace {

constexpr int init_mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int rtr_mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int rts_mask = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;

int to_init(QueuePair& qp, const ibv_qp_attr& attr, int mask) {
    constexpr unsigned allowed =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    if (qp.state != IBV_QPS_RESET) return refuse(EINVAL, "INIT must follow RESET");
    if (mask != init_mask) return refuse(EINVAL, "wrong attribute mask for INIT");
    if (attr.port_num != 1 || attr.pkey_index != 0) return refuse(EINVAL, "no such port or P_Key index");
    if (attr.qp_access_flags & ~allowed) return refuse(EINVAL, "QP given access flags meant for an MR");
    qp.init = attr;
    return 0;
}

int to_rtr(QueuePair& qp, const ibv_qp_attr& attr, int mask) {
    const Device& spec = nic_of(qp.context).spec;
    if (qp.state != IBV_QPS_INIT) return refuse(EINVAL, "RTR must follow INIT");
    if ((mask & ~IBV_QP_PKEY_INDEX) != rtr_mask) return refuse(EINVAL, "wrong attribute mask for RTR");
    if (mask & IBV_QP_PKEY_INDEX) qp.init.pkey_index = attr.pkey_index;
    world.statistics.pkey_indices.insert(qp.init.pkey_index);
    if (attr.ah_attr.port_num != 1) return refuse(EINVAL, "address vector names another port");
    if (attr.path_mtu < IBV_MTU_256 || mtu_bytes(attr.path_mtu) > spec.mtu)
        return refuse(EINVAL, "path MTU is unset or exceeds the port's");
    if (attr.max_dest_rd_atomic > spec.max_reads)
        return refuse(EINVAL, "max_dest_rd_atomic exceeds the device's limit");
    if (attr.rq_psn >> 24 || attr.min_rnr_timer > 31 || attr.ah_attr.sl > 15)
        return refuse(EINVAL, "rq_psn, min_rnr_timer or sl overflows its field");
    qp.rtr = attr;
    world.statistics.path_mtu = std::max(world.statistics.path_mtu, mtu_bytes(attr.path_mtu));
    world.statistics.traffic_class = attr.ah_attr.grh.traffic_class;
    world.statistics.service_level = attr.ah_attr.sl;
    if (attr.ah_attr.is_global) world.statistics.gid_indices.insert(attr.ah_attr.grh.sgid_index);
    return 0;
}

int to_rts(QueuePair& qp, const ibv_qp_attr& attr, int mask) {
    if (qp.state != IBV_QPS_RTR) return refuse(EINVAL, "RTS must follow RTR");
    if (mask != rts_mask) return refuse(EINVAL, "wrong attribute mask for RTS");
    if (attr.max_rd_atomic > nic_of(qp.context).spec.max_reads)
        return refuse(EINVAL, "max_rd_atomic exceeds the device's limit");
    if (attr.sq_psn >> 24 || attr.timeout > 31 || attr.retry_cnt > 7 || attr.rnr_retry > 7)
        return refuse(EINVAL, "sq_psn, timeout or a retry count overflows its field");
    qp.rts = attr;
    world.statistics.timeout = attr.timeout;
    world.statistics.retries = attr.retry_cnt;
    world.statistics.max_rd_atomic = std::max<unsigned>(world.statistics.max_rd_atomic, attr.max_rd_atomic);
    return 0;
}

int transition(QueuePair& qp, const ibv_qp_attr& attr, int mask) {
    switch (attr.qp_state) {
        case IBV_QPS_INIT: return to_init(qp, attr, mask);
        case IBV_QPS_RTR: return to_rtr(qp, attr, mask);
        case IBV_QPS_RTS: return to_rts(qp, attr, mask);
        case IBV_QPS_ERR: return mask == IBV_QP_STATE ? 0 : refuse(EINVAL, "wrong attribute mask for ERR");
        default: return refuse(EOPNOTSUPP, "QP state is not modelled");
    }
}

}  // namespace
}  // namespace strict_nic

using namespace strict_nic;

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) {
    const std::lock_guard lock(mutex);
    const Device& spec = nic_of(pd->context).spec;
    const ibv_qp_cap& cap = attr->cap;
    if (attr->qp_type != IBV_QPT_RC || attr->srq)
        return refuse_creation("only RC without an SRQ is modelled");
    for (const ibv_cq* cq : {attr->send_cq, attr->recv_cq})
        if (!cq || cq->context != pd->context)
            return refuse_creation("CQ is missing or from another context");
    if (std::max(cap.max_send_wr, cap.max_recv_wr) > spec.max_queue)
        return refuse_creation("queue depth exceeds max_qp_wr");
    if (std::max(cap.max_send_sge, cap.max_recv_sge) > max_sge) return refuse_creation("QP exceeds max_sge");
    // No violation: trying is the only way to learn these limits.
    if (cap.max_inline_data > spec.max_inline || cap.max_send_wr > spec.true_max_sends) {
        errno = EINVAL;
        return nullptr;
    }
    QueuePair& qp = world.queue_pairs.emplace_back();
    qp.context = pd->context;
    qp.qp_context = attr->qp_context;
    qp.pd = pd;
    qp.send_cq = attr->send_cq;
    qp.recv_cq = attr->recv_cq;
    qp.qp_num = world.next_number++;
    qp.qp_type = IBV_QPT_RC;
    qp.cap = cap;
    qp.signal_all = attr->sq_sig_all != 0;
    ++world.statistics.queue_pairs;
    return &qp;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
    const std::lock_guard lock(mutex);
    const int error = transition(*static_cast<QueuePair*>(qp), *attr, attr_mask);
    if (!error) qp->state = attr->qp_state;
    return error;
}

int ibv_query_ece(ibv_qp* qp, ibv_ece* ece) {
    *ece = {0x15b3, nic_of(qp->context).spec.ece, 0};
    return 0;
}

int ibv_set_ece(ibv_qp* qp, ibv_ece* ece) {
    const std::lock_guard lock(mutex);
    if (qp->state != IBV_QPS_INIT) return refuse(EINVAL, "ECE must be set before RTR");
    static_cast<QueuePair*>(qp)->ece = ece->options;
    ++world.statistics.enhanced;
    return 0;
}

int ibv_destroy_qp(ibv_qp* handle) {
    const std::lock_guard lock(mutex);
    auto* qp = static_cast<QueuePair*>(handle);
    if (qp->unacknowledged_async)
        return refuse(EBUSY, "destroyed a QP with unacknowledged events, which blocks for ever");
    // As on mlx5, unpolled completions go with their QP.
    for (ibv_cq* cq : {qp->send_cq, qp->recv_cq})
        std::erase_if(static_cast<CompletionQueue*>(cq)->entries,
                      [&](const Completion& entry) { return entry.wc.qp_num == qp->qp_num; });
    discard_async(qp->context, handle);
    return release(world.queue_pairs, qp);
}

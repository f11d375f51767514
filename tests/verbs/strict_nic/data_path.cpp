// Posting, polling and arming. Posting only queues; wire.cpp does the work later.
#include <thread>

#include "model.hpp"

namespace strict_nic {
namespace {

bool fits(int num_sge, std::uint32_t limit) { return static_cast<std::uint32_t>(num_sge) <= limit; }

int enqueue(QueuePair& qp, const ibv_send_wr& wr) {
    if (qp.state != IBV_QPS_RTS && qp.state != IBV_QPS_ERR) return refuse(EINVAL, "send posted before RTS");
    if (wr.opcode != IBV_WR_SEND && wr.opcode != IBV_WR_RDMA_READ && wr.opcode != IBV_WR_RDMA_WRITE &&
        wr.opcode != IBV_WR_RDMA_WRITE_WITH_IMM && !is_atomic(wr.opcode))
        return refuse(EOPNOTSUPP, "opcode is not modelled");
    if (!fits(wr.num_sge, qp.cap.max_send_sge)) return refuse(EINVAL, "send exceeds max_send_sge");
    if (qp.sends.posted - qp.sends.freed == qp.cap.max_send_wr)
        return refuse(ENOMEM, "send queue is full: only polling a signalled completion frees slots");

    Send send{};
    send.wr = wr;
    send.wr.next = nullptr;
    send.wr.sg_list = nullptr;
    send.pieces.assign(wr.sg_list, wr.sg_list + wr.num_sge);
    for (const ibv_sge& piece : send.pieces) send.length += piece.length;
    if (wr.send_flags & IBV_SEND_INLINE) {
        if (wr.opcode == IBV_WR_RDMA_READ || is_atomic(wr.opcode))
            return refuse(EINVAL, "a read cannot be inline");
        if (send.length > qp.cap.max_inline_data) return refuse(ENOMEM, "inline data exceeds the QP's cap");
        for (const ibv_sge& piece : send.pieces)
            send.inline_data.append(reinterpret_cast<const char*>(piece.addr), piece.length);
        ++world.statistics.inlined;
    }
    if (qp.signal_all) send.wr.send_flags |= IBV_SEND_SIGNALED;
    if (send.wr.send_flags & IBV_SEND_SIGNALED) ++world.statistics.signalled;
    ++world.statistics.requests;
    if (wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
        world.statistics.largest_with_immediate =
            std::max(world.statistics.largest_with_immediate, send.length);
    send.sequence = ++qp.sends.posted;
    qp.sends.pending.push_back(std::move(send));
    return 0;
}

int enqueue(QueuePair& qp, const ibv_recv_wr& wr) {
    if (qp.state == IBV_QPS_RESET) return refuse(EINVAL, "receive posted before INIT");
    if (!fits(wr.num_sge, qp.cap.max_recv_sge)) return refuse(EINVAL, "receive exceeds max_recv_sge");
    if (qp.receives.posted - qp.receives.freed == qp.cap.max_recv_wr)
        return refuse(ENOMEM, "receive queue is full");
    qp.receives.pending.push_back({wr.wr_id, ++qp.receives.posted, {wr.sg_list, wr.sg_list + wr.num_sge}});
    return 0;
}

template <class Request>
int post(ibv_qp* qp, Request* wr, Request** bad_wr) {
    const std::lock_guard lock(mutex);
    if (std::is_same_v<Request, ibv_send_wr>) ++world.statistics.post_calls;
    for (; wr; wr = wr->next) {
        if (const int error = enqueue(*static_cast<QueuePair*>(qp), *wr)) {
            *bad_wr = wr;
            return error;
        }
    }
    return 0;
}

int poll_cq(ibv_cq* handle, int capacity, ibv_wc* out) {
    std::unique_lock lock(mutex);
    auto& cq = *static_cast<CompletionQueue*>(handle);
    if (cq.overrun) return -1;
    int count = 0;
    for (; count < capacity && !cq.entries.empty(); cq.entries.pop_front()) {
        const Completion& entry = cq.entries.front();
        *entry.freed = entry.sequence;
        out[count++] = entry.wc;
    }
    // Completions land just after a poll, so arming and sleeping without another poll loses them.
    run_wire();
    lock.unlock();
    if (count == 0) std::this_thread::yield();  // ranks may outnumber cores
    return count;
}

int arm(ibv_cq* cq, int solicited_only) {
    const std::lock_guard lock(mutex);
    if (!cq->channel) return refuse(EINVAL, "armed a CQ that has no channel");
    if (solicited_only) return refuse(EOPNOTSUPP, "solicited events are not modelled");
    static_cast<CompletionQueue*>(cq)->armed = true;
    return 0;
}

}  // namespace

ibv_context_ops data_path() {
    ibv_context_ops ops{};
    ops.post_send = post<ibv_send_wr>;
    ops.post_recv = post<ibv_recv_wr>;
    ops.poll_cq = poll_cq;
    ops.req_notify_cq = arm;
    return ops;
}

}  // namespace strict_nic

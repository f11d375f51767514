// Executes queued requests: checks keys, moves bytes and writes completions.
#include <optional>
#include <span>

#include "model.hpp"

namespace strict_nic {
namespace {

using Memory = std::vector<std::span<char>>;

// Empty pieces touch no memory, so their keys are not checked.
std::optional<Memory> translate(const ibv_pd* pd, const std::vector<ibv_sge>& pieces,
                                std::uint32_t ibv_mr::*key, unsigned access) {
    Memory memory;
    for (const ibv_sge& piece : pieces) {
        if (piece.length == 0) continue;
        const auto region = std::ranges::find(world.regions, piece.lkey, key);
        if (region == world.regions.end() || region->pd != pd || (region->access & access) != access)
            return std::nullopt;
        const std::uint64_t offset = piece.addr - region->iova;  // wraps if below the region
        if (offset > region->length || piece.length > region->length - offset) return std::nullopt;
        memory.emplace_back(static_cast<char*>(region->addr) + offset, piece.length);
    }
    return memory;
}

void transfer(const Memory& from, const Memory& to) {
    std::string payload;
    for (const auto piece : from) payload.append(piece.data(), piece.size());
    if (world.corrupt && !payload.empty()) payload[payload.size() / 2] ^= 0x40;
    std::size_t done = 0;
    for (const auto piece : to) done += payload.copy(piece.data(), piece.size(), done);
}

// Fields that a failure leaves undefined hold nonsense, to catch code that reads them.
template <class Request>
void retire(QueuePair& qp, WorkQueue<Request>& queue, ibv_cq* cq, ibv_wc wc) {
    wc.qp_num = qp.qp_num;
    if (wc.status != IBV_WC_SUCCESS) {
        wc.opcode = static_cast<ibv_wc_opcode>(0x7f);
        wc.byte_len = wc.imm_data = 0xdeadbeef;
        qp.state = IBV_QPS_ERR;
    }
    complete(cq, {wc, &queue.freed, queue.pending.front().sequence});
}

void finish_send(QueuePair& qp, ibv_wc_status status) {
    const Send& send = qp.sends.pending.front();
    ibv_wc wc{};
    wc.wr_id = send.wr.wr_id;
    wc.status = status;
    wc.opcode = send.wr.opcode == IBV_WR_SEND ? IBV_WC_SEND : IBV_WC_RDMA_WRITE;
    if (send.wr.opcode == IBV_WR_RDMA_READ) {
        wc.opcode = IBV_WC_RDMA_READ;
        wc.byte_len = static_cast<std::uint32_t>(send.length);
    }
    if (status != IBV_WC_SUCCESS || (send.wr.send_flags & IBV_SEND_SIGNALED))
        retire(qp, qp.sends, qp.send_cq, wc);
    qp.sends.pending.pop_front();
}

void finish_receive(QueuePair& qp, ibv_wc_status status, const Send* message = nullptr) {
    ibv_wc wc{};
    wc.wr_id = qp.receives.pending.front().wr_id;
    wc.status = status;
    wc.opcode = IBV_WC_RECV;
    if (message) wc.byte_len = static_cast<std::uint32_t>(message->length);
    if (message && message->wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
        wc.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
        wc.wc_flags = IBV_WC_WITH_IMM;
        wc.imm_data = message->wr.imm_data;
    }
    retire(qp, qp.receives, qp.recv_cq, wc);
    qp.receives.pending.pop_front();
}

ibv_wc_status fail(ibv_wc_status status, const char* rule) {
    violate(rule);
    return status;
}

// A responder that rejects a request breaks too, and learns of it only by an event.
ibv_wc_status reject(QueuePair& peer, ibv_wc_status status, const char* rule) {
    peer.state = IBV_QPS_ERR;
    const auto event = status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR;
    raise_async(peer.context, {{.qp = &peer}, event});
    return fail(status, rule);
}

ibv_wc_status deliver_send(QueuePair& peer, const Send& send, const Memory& local) {
    const auto remote =
        translate(peer.pd, peer.receives.pending.front().pieces, &ibv_mr::lkey, IBV_ACCESS_LOCAL_WRITE);
    if (!remote) {
        finish_receive(peer, IBV_WC_LOC_PROT_ERR);
        return fail(IBV_WC_REM_OP_ERR, "receive buffer: bad lkey, bounds or access");
    }
    std::size_t room = 0;
    for (const auto piece : *remote) room += piece.size();
    if (send.length > room) {
        finish_receive(peer, IBV_WC_LOC_LEN_ERR);
        return fail(IBV_WC_REM_INV_REQ_ERR, "receive buffer is smaller than the message");
    }
    transfer(local, *remote);
    finish_receive(peer, IBV_WC_SUCCESS, &send);
    return IBV_WC_SUCCESS;
}

ibv_wc_status deliver_rdma(const QueuePair& qp, QueuePair& peer, const Send& send, const Memory& local) {
    const bool read = send.wr.opcode == IBV_WR_RDMA_READ;
    if (read && (qp.rts.max_rd_atomic == 0 || qp.rts.max_rd_atomic > peer.rtr.max_dest_rd_atomic))
        return reject(peer, IBV_WC_REM_INV_REQ_ERR,
                      "max_rd_atomic is 0 or above the peer's max_dest_rd_atomic");
    const unsigned access = read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
    if (!(peer.init.qp_access_flags & access))
        return reject(peer, IBV_WC_REM_ACCESS_ERR, "the peer QP's access flags forbid the operation");
    const auto& rdma = send.wr.wr.rdma;
    const ibv_sge target{rdma.remote_addr, static_cast<std::uint32_t>(send.length), rdma.rkey};
    const auto remote = translate(peer.pd, {target}, &ibv_mr::rkey, access);
    if (!remote) return reject(peer, IBV_WC_REM_ACCESS_ERR, "remote buffer: bad rkey, bounds or access");
    transfer(read ? *remote : local, read ? local : *remote);
    if (send.wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) finish_receive(peer, IBV_WC_SUCCESS, &send);
    return IBV_WC_SUCCESS;
}

ibv_wc_status deliver_atomic(QueuePair& peer, const Send& send, const Memory& local) {
    const auto& atomic = send.wr.wr.atomic;
    const auto remote =
        translate(peer.pd, {{atomic.remote_addr, 8, atomic.rkey}}, &ibv_mr::rkey, IBV_ACCESS_REMOTE_ATOMIC);
    if (!remote || !(peer.init.qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC) || atomic.remote_addr % 8 != 0 ||
        send.length != 8)
        return reject(peer, IBV_WC_REM_ACCESS_ERR, "atomic: bad rkey, access, alignment or length");
    transfer(*remote, local);
    auto& counter = *reinterpret_cast<std::uint64_t*>(remote->front().data());
    if (send.wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        counter += atomic.compare_add;
    else if (counter == atomic.compare_add)
        counter = atomic.swap;
    return IBV_WC_SUCCESS;
}

// Returns nothing while the request waits for a receive.
std::optional<ibv_wc_status> execute(QueuePair& qp, Send& send) {
    if (qp.state == IBV_QPS_ERR) return IBV_WC_WR_FLUSH_ERR;
    if (send.length > nic_of(qp.context).spec.max_message)
        return fail(IBV_WC_LOC_LEN_ERR, "message exceeds max_msg_sz");
    const ibv_wr_opcode opcode = send.wr.opcode;
    const unsigned access = opcode == IBV_WR_RDMA_READ || is_atomic(opcode) ? IBV_ACCESS_LOCAL_WRITE : 0;
    const auto local = send.wr.send_flags & IBV_SEND_INLINE
                           ? Memory{std::span(send.inline_data)}
                           : translate(qp.pd, send.pieces, &ibv_mr::lkey, access);
    if (!local) return fail(IBV_WC_LOC_PROT_ERR, "local buffer: bad lkey, bounds or access");
    QueuePair* peer = reachable_peer(qp);
    if (!peer) return IBV_WC_RETRY_EXC_ERR;
    if ((opcode == IBV_WR_SEND || opcode == IBV_WR_RDMA_WRITE_WITH_IMM) && peer->receives.pending.empty()) {
        if (!send.found_no_receive) ++world.statistics.receiver_not_ready;
        send.found_no_receive = true;
        if (qp.rts.rnr_retry == 7) return std::nullopt;  // 7 means for ever
        return fail(IBV_WC_RNR_RETRY_EXC_ERR, "no receive was posted, and rnr_retry is finite");
    }
    if (is_atomic(opcode)) return deliver_atomic(*peer, send, *local);
    return opcode == IBV_WR_SEND ? deliver_send(*peer, send, *local) : deliver_rdma(qp, *peer, send, *local);
}

}  // namespace

void run_wire() {
    for (QueuePair& qp : world.queue_pairs) {
        while (!qp.sends.pending.empty()) {
            const auto status = execute(qp, qp.sends.pending.front());
            if (!status) break;
            finish_send(qp, *status);
        }
        while (qp.state == IBV_QPS_ERR && !qp.receives.pending.empty())
            finish_receive(qp, IBV_WC_WR_FLUSH_ERR);
    }
}

}  // namespace strict_nic

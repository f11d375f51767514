// The back end's tests mean something only if the stand-in really punishes mistakes.
#include "strict_nic/strict_nic.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <poll.h>

#include <optional>

namespace strict_nic {
namespace {

constexpr unsigned depth = 4;
constexpr unsigned full_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;

// Valid until a test spoils it.
struct End {
    explicit End(ibv_device* device, int cq_size)
        : context(ibv_open_device(device)), cq(ibv_create_cq(context, cq_size, nullptr, channel, 0)) {
        creation.send_cq = creation.recv_cq = cq;
        creation.cap = {depth, depth, 1, 1, 16};
        creation.qp_type = IBV_QPT_RC;
        qp = ibv_create_qp(pd, &creation);
        attr.port_num = attr.ah_attr.port_num = 1;
        attr.qp_access_flags = full_access;
        attr.path_mtu = IBV_MTU_1024;
        attr.max_rd_atomic = attr.max_dest_rd_atomic = 2;
        attr.rnr_retry = 7;
    }

    void aim_at(const End& peer) {
        ibv_port_attr port;
        ibv_gid_entry entry{};
        ibv_query_port(peer.context, 1, &port);
        ibv_query_gid_ex(peer.context, 1, 0, &entry, 0);
        attr.dest_qp_num = peer.qp->qp_num;
        attr.ah_attr.dlid = port.lid;
        attr.ah_attr.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET;
        attr.ah_attr.grh.dgid = entry.gid;
        wr.wr.rdma = {reinterpret_cast<std::uintptr_t>(peer.memory.data()), peer.mr->rkey};
    }

    int move_to(ibv_qp_state state, int mask) {
        attr.qp_state = state;
        return ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
    }

    bool connect() {
        return !move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) &&
               !move_to(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
               !move_to(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
                                         IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT);
    }

    int post(ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE, unsigned flags = IBV_SEND_SIGNALED) {
        wr.opcode = opcode;
        wr.send_flags = flags;
        wr.sg_list = &piece;
        wr.num_sge = piece.length > 0;
        ibv_send_wr* bad = nullptr;
        const int error = ibv_post_send(qp, &wr, &bad);
        EXPECT_EQ(bad, error ? &wr : nullptr);
        return error;
    }

    int receive() {
        ibv_recv_wr request{0, nullptr, &piece, piece.length > 0}, *bad;
        return ibv_post_recv(qp, &request, &bad);
    }

    std::optional<ibv_wc_status> reap() {
        for (int attempt = 0; attempt < 3; ++attempt)
            if (ibv_poll_cq(cq, 1, &wc) == 1) return wc.status;
        return std::nullopt;
    }

    bool woken(int timeout_ms) const {
        pollfd readable{channel->fd, POLLIN, 0};
        return poll(&readable, 1, timeout_ms) == 1;
    }

    std::string memory = std::string(128, '.');
    ibv_context* context;
    ibv_pd* pd = ibv_alloc_pd(context);
    ibv_mr* mr = ibv_reg_mr(pd, memory.data(), memory.size(), full_access | IBV_ACCESS_RELAXED_ORDERING);
    ibv_comp_channel* channel = ibv_create_comp_channel(context);
    ibv_cq* cq;
    ibv_qp* qp;
    ibv_qp_init_attr creation{};
    ibv_qp_attr attr{};
    ibv_sge piece{reinterpret_cast<std::uintptr_t>(memory.data()), 8, mr->lkey};
    ibv_send_wr wr{};
    ibv_wc wc{};
};

struct Link {
    explicit Link(Device first = {.name = "a", .max_message = 64}, Device second = {.name = "b"},
                  int cq_size = 2 * depth)
        : fabric({std::move(first), std::move(second)}), a(devices[0], cq_size), b(devices[1], cq_size) {
        ibv_free_device_list(devices);
        a.aim_at(b);
        b.aim_at(a);
    }
    bool connect() { return a.connect() && b.connect(); }

    Fabric fabric;
    ibv_device** devices = ibv_get_device_list(nullptr);
    End a, b;
};

TEST(StrictNic, CorrectUseMovesDataAndBreaksNoRule) {
    Link link;
    auto& [fabric, devices, a, b] = link;
    ASSERT_TRUE(link.connect());
    char mark = 'a';
    for (const auto opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM}) {
        (opcode == IBV_WR_RDMA_READ ? b : a).memory[7] = ++mark;
        b.receive();
        a.post(opcode);
        EXPECT_EQ(a.reap(), IBV_WC_SUCCESS);
        EXPECT_EQ(a.memory[7], mark);
        EXPECT_EQ(b.memory[7], mark);
    }
    EXPECT_EQ(fabric.live_objects(), 12U);
    for (End* end : {&a, &b}) {
        ibv_destroy_qp(end->qp);
        ibv_destroy_cq(end->cq);
        ibv_destroy_comp_channel(end->channel);
        ibv_dereg_mr(end->mr);
        ibv_dealloc_pd(end->pd);
        ibv_close_device(end->context);
    }
    EXPECT_EQ(fabric.live_objects(), 0U);
    EXPECT_TRUE(fabric.violations().empty());
}

TEST(StrictNic, SlotsAreFreedOnlyByPolling) {
    Link link;
    ASSERT_TRUE(link.connect());
    for (unsigned i = 1; i <= depth; ++i) {
        EXPECT_EQ(link.b.receive(), 0);
        EXPECT_EQ(link.a.post(IBV_WR_SEND, i == depth ? IBV_SEND_SIGNALED : 0), 0);
    }
    EXPECT_EQ(link.b.receive(), ENOMEM);
    EXPECT_EQ(link.b.reap(), IBV_WC_SUCCESS);
    EXPECT_EQ(link.a.post(), ENOMEM);
    EXPECT_EQ(link.a.reap(), IBV_WC_SUCCESS);
    for (unsigned i = 0; i < depth; ++i) EXPECT_EQ(link.a.post(), 0);
}

TEST(StrictNic, OnlyInlineDataIsReadAtPostTime) {
    Link link;
    ASSERT_TRUE(link.connect());
    link.a.post(IBV_WR_RDMA_WRITE, IBV_SEND_INLINE);
    link.a.wr.wr.rdma.remote_addr += 8;
    link.a.post();
    link.a.memory[0] = 'x';
    EXPECT_EQ(link.a.reap(), IBV_WC_SUCCESS);
    EXPECT_EQ(link.b.memory.substr(0, 9), "........x");
    link.a.post();
    ibv_dereg_mr(link.a.mr);
    EXPECT_EQ(link.a.reap(), IBV_WC_LOC_PROT_ERR);
}

TEST(StrictNic, MistakesFailTheRequestAndFlushTheRest) {
    const struct {
        const char* violation;
        void (*spoil)(Link&);
        ibv_wc_status status = IBV_WC_RETRY_EXC_ERR;
    } cases[] = {
        {"dlid", [](Link& l) { l.a.attr.ah_attr.dlid = 0; }},
        {"dlid", [](Link& l) { l.b.attr.ah_attr.dlid = 0; }},
        {"PSN", [](Link& l) { l.a.attr.sq_psn = 1; }},
        {"MTU", [](Link& l) { l.b.attr.path_mtu = IBV_MTU_512; }},
        {"unknown", [](Link& l) { l.a.attr.dest_qp_num = 1; }},
        {"max_msg_sz", [](Link& l) { l.a.piece.length = 65; }, IBV_WC_LOC_LEN_ERR},
        {"lkey", [](Link& l) { l.a.piece.lkey = l.a.mr->rkey; }, IBV_WC_LOC_PROT_ERR},
        {"rkey", [](Link& l) { l.a.wr.wr.rdma.rkey = l.a.mr->rkey; }, IBV_WC_REM_ACCESS_ERR},
        {"bounds", [](Link& l) { l.a.wr.wr.rdma.remote_addr += 121; }, IBV_WC_REM_ACCESS_ERR},
        {"flags", [](Link& l) { l.b.attr.qp_access_flags = 0; }, IBV_WC_REM_ACCESS_ERR},
        {"rd_atomic", [](Link& l) { l.a.attr.max_rd_atomic = 3; }, IBV_WC_REM_INV_REQ_ERR},
    };
    for (const auto& [violation, spoil, status] : cases) {
        SCOPED_TRACE(violation);
        Link link;
        spoil(link);
        ASSERT_TRUE(link.connect());
        link.a.post(IBV_WR_RDMA_READ, 0);
        link.a.post(IBV_WR_RDMA_READ, 0);
        EXPECT_EQ(link.a.reap(), status);
        EXPECT_EQ(link.a.reap(), IBV_WC_WR_FLUSH_ERR);
        EXPECT_NE(link.fabric.violations().at(0).find(violation), std::string::npos);
    }
}

TEST(StrictNic, GlobalRoutesMustAgree) {
    const auto roce = [](Gid gid) { return Device{.name = "roce", .infiniband = false, .gids = {gid}}; };
    const auto write = [](Device first, Device second) {
        Link link(std::move(first), std::move(second));
        EXPECT_TRUE(link.connect());
        link.a.post();
        return link.a.reap();
    };
    const Device ours = roce({"::ffff:192.0.2.1"});
    EXPECT_EQ(write(ours, roce({"::ffff:192.0.2.2"})), IBV_WC_SUCCESS);
    EXPECT_EQ(write(ours, roce({"::ffff:192.0.2.2", false})), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(write(ours, roce({"2001:db8::2"})), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(write(ours, roce({""})), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(write({.name = "a", .needs_grh = true}, {.name = "b"}), IBV_WC_RETRY_EXC_ERR);
}

TEST(StrictNic, RefusesBadSetUp) {
    Link link({.name = "a"}, {.name = "b", .mtu = 512});
    End& a = link.a;
    a.creation.cap.max_inline_data = 49;
    EXPECT_EQ(ibv_create_qp(a.pd, &a.creation), nullptr);
    EXPECT_TRUE(link.fabric.violations().empty());
    a.creation.cap = {257, 1, 1, 1, 0};
    EXPECT_EQ(ibv_create_qp(a.pd, &a.creation), nullptr);
    EXPECT_EQ(ibv_create_cq(a.context, 4097, nullptr, nullptr, 0), nullptr);
    EXPECT_EQ(ibv_reg_mr(a.pd, a.memory.data(), 8, unsigned{IBV_ACCESS_REMOTE_WRITE}), nullptr);
    EXPECT_EQ(a.move_to(IBV_QPS_INIT, IBV_QP_PORT), EINVAL);
    EXPECT_EQ(a.post(), EINVAL);
    EXPECT_FALSE(link.b.connect());
    ASSERT_TRUE(a.connect());
    EXPECT_NE(a.post(IBV_WR_RDMA_READ, IBV_SEND_INLINE), 0);
    a.piece.length = 17;
    EXPECT_NE(a.post(IBV_WR_SEND, IBV_SEND_INLINE), 0);
    a.post();
    EXPECT_EQ(a.reap(), IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(link.fabric.violations().back(), "sent to a QP that is not yet in RTR");
}

TEST(StrictNic, AMessageWaitsForItsReceive) {
    Link link;
    ASSERT_TRUE(link.connect());
    link.a.piece.length = link.b.piece.length = 0;
    link.a.wr.imm_data = 42;
    link.a.post(IBV_WR_RDMA_WRITE_WITH_IMM);
    EXPECT_FALSE(link.a.reap());
    link.b.receive();
    EXPECT_EQ(link.b.reap(), IBV_WC_SUCCESS);
    EXPECT_EQ(link.b.wc.imm_data, 42U);
    EXPECT_EQ(link.fabric.statistics().receiver_not_ready, 1U);
}

TEST(StrictNic, OverrunRuinsTheCompletionQueue) {
    Link link({.name = "a"}, {.name = "b"}, 1);
    ASSERT_TRUE(link.connect());
    link.a.post();
    link.a.post();
    EXPECT_FALSE(link.a.reap());
    fcntl(link.a.context->async_fd, F_SETFL, O_NONBLOCK);
    ibv_async_event event;
    ASSERT_EQ(ibv_get_async_event(link.a.context, &event), 0);
    EXPECT_EQ(event.event_type, IBV_EVENT_CQ_ERR);
    ibv_ack_async_event(&event);
    EXPECT_EQ(ibv_get_async_event(link.a.context, &event), -1);
    EXPECT_EQ(errno, EAGAIN);
}

TEST(StrictNic, OneEventPerArmingAndTeardownInOrder) {
    Link link;
    End& a = link.a;
    ASSERT_TRUE(link.connect());
    ibv_req_notify_cq(a.cq, 0);
    a.post();
    a.post();
    ASSERT_TRUE(a.woken(10'000));
    ibv_cq* cq;
    void* cq_context;
    ASSERT_EQ(ibv_get_cq_event(a.channel, &cq, &cq_context), 0);
    EXPECT_TRUE(a.reap() && a.reap());
    EXPECT_FALSE(a.woken(0));

    EXPECT_EQ(ibv_destroy_cq(link.b.cq), EBUSY);
    EXPECT_EQ(ibv_destroy_comp_channel(a.channel), EBUSY);
    EXPECT_EQ(ibv_dealloc_pd(a.pd), EBUSY);
    EXPECT_EQ(ibv_close_device(a.context), -1);
    ibv_destroy_qp(a.qp);
    EXPECT_EQ(ibv_destroy_cq(cq), EBUSY);
    ibv_ack_cq_events(cq, 1);
    EXPECT_EQ(ibv_destroy_cq(cq), 0);
}

TEST(StrictNic, InjectedFaultsAreNotViolations) {
    Link link;
    ASSERT_TRUE(link.connect());
    link.fabric.corrupt_payloads();
    link.a.post();
    EXPECT_EQ(link.a.reap(), IBV_WC_SUCCESS);
    EXPECT_NE(link.a.memory, link.b.memory);
    link.fabric.cut("b");
    link.a.post();
    EXPECT_EQ(link.a.reap(), IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(link.fabric.violations().empty());
}

}  // namespace
}  // namespace strict_nic

#pragma once

#include <array>
#include <cstdint>

#include "verbs/completion_queue.hpp"

namespace wiregap::verbs {

struct RemoteMemory {
    std::uint64_t address = 0;
    std::uint32_t key = 0;
};

// A dma-buf region's own `addr` is an offset in its file.
inline RemoteMemory expose(const Owned<ibv_mr>& region, const Region& memory, std::size_t offset = 0) {
    return region ? RemoteMemory{address_of(memory.bytes.data()) + offset, region->rkey} : RemoteMemory{};
}

// All that the other end of a queue pair needs.
struct QueuePairAddress {
    std::uint32_t number = 0;
    std::uint16_t lid = 0;
    std::uint16_t mtu = 0;
    std::uint8_t max_reads_served = 0;
    bool ethernet = false;
    bool wants_grh = false;
    std::uint8_t gid_count = 0;
    RemoteMemory memory{}, staging{};
    std::uint32_t ece_vendor = 0, ece_options = 0;
    std::array<Partition, 4> partitions{};
    // These come last, since zeros at the end are not sent.
    std::array<Gid, 16> gids{};
    ManagerAddress manager{};
};

// A reliable connection.
class QueuePair {
public:
    struct Shape {
        std::size_t sends = 0;
        std::size_t receives = 0;
        std::size_t message = 0;  // the largest that could go inline
        unsigned remote_access = 0;
    };

    QueuePair(const Device& device, const CompletionQueue& completions, Shape shape);

    QueuePairAddress address() const;
    struct Joining {
        QueuePair* pair;
        QueuePairAddress peer;
        Qp qp;
        bool posts;  // the data's requests, and so speaks first
    };
    // All of one device at once, since with rdma_cm each needs its peer's answer.
    static void connect(std::span<const Joining> all, const WaitPolicy& policy);

    unsigned max_inline() const { return max_inline_; }

    void post(ibv_send_wr* list) {
        ibv_send_wr* refused = nullptr;
        check(ibv_post_send(pair_.get(), list, &refused), "ibv_post_send", pair_->context);
    }
    void post(ibv_recv_wr* list) {
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(pair_.get(), list, &refused), "ibv_post_recv", pair_->context);
    }
    // An empty send. When its receive completes, the peer's CPU sees all that was written before it.
    void notify(std::size_t qp) {
        ibv_send_wr request{};
        request.wr_id = RequestId::of(qp);
        request.opcode = IBV_WR_SEND;
        request.send_flags = IBV_SEND_SIGNALED;
        post(&request);
    }
    // A receive with no buffer, which that or a write with immediate data uses up.
    void expect_notification(std::size_t qp) {
        ibv_recv_wr request{};
        request.wr_id = RequestId::of(qp);
        post(&request);
    }

private:
    bool try_create(const CompletionQueue& completions, Shape shape, std::size_t inline_bytes);
    [[noreturn]] void refuse(const CompletionQueue& completions, Shape shape, int code);
    void create(const CompletionQueue& completions, Shape shape);
    ibv_ah_attr route_to(const QueuePairAddress& peer) const;
    std::uint16_t partition_with(const QueuePairAddress& peer) const;
    void take_path(const Joining& joining, ibv_ah_attr route, std::uint16_t pkey_index, Seconds timeout);

    const Device* device_;
    Owned<ibv_qp> pair_;
    std::shared_ptr<void> link_;  // of rdma_cm
    ibv_ece offered_{};
    unsigned max_inline_ = 0;
};

}  // namespace wiregap::verbs

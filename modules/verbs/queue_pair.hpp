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
    std::array<Gid, 16> gids{};  // last, since zeros at the end are not sent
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
    void connect(const QueuePairAddress& peer, Qp qp);

    unsigned max_inline() const { return max_inline_; }

    void post(ibv_send_wr* list) {
        ibv_send_wr* refused = nullptr;
        check(ibv_post_send(pair_.get(), list, &refused), "ibv_post_send", pair_->context);
    }
    void post(ibv_recv_wr* list) {
        ibv_recv_wr* refused = nullptr;
        check(ibv_post_recv(pair_.get(), list, &refused), "ibv_post_recv", pair_->context);
    }
    // A receive with no buffer, which a write with immediate data uses up.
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

    const Device* device_;
    Owned<ibv_qp> pair_;
    unsigned max_inline_ = 0;
};

}  // namespace wiregap::verbs

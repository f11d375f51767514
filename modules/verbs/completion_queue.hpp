#pragma once

#include <array>
#include <span>

#include "verbs/device.hpp"

namespace wiregap::verbs {

// A request's id holds its QP and, for a send, the number of requests that its completion accounts for.
struct RequestId {
    static constexpr unsigned qp_bits = 20;

    static std::uint64_t of(std::size_t qp, std::uint64_t requests = 0) { return requests << qp_bits | qp; }
    static std::size_t qp(const ibv_wc& completion) { return completion.wr_id & ((1U << qp_bits) - 1); }
    static unsigned requests(const ibv_wc& completion) {
        return static_cast<unsigned>(completion.wr_id >> qp_bits);
    }
};

inline bool is_receive(const ibv_wc& completion) { return (completion.opcode & IBV_WC_RECV) != 0; }

class CompletionQueue {
public:
    // `entries` must cover every attached queue, since an error flushes them all.
    CompletionQueue(const Device& device, std::size_t entries, Completion mode);

    ibv_cq* get() const { return queue_.get(); }

    using Batch = std::array<ibv_wc, 32>;

    // Only successes are returned; a failure throws. Threads may poll at once, each into its own batch.
    std::span<const ibv_wc> poll(Batch& batch) const {
        const int count = ibv_poll_cq(queue_.get(), static_cast<int>(batch.size()), batch.data());
        if (count < 0) fail("ibv_poll_cq", queue_->context, EIO);
        const auto completions = std::span(batch).first(static_cast<std::size_t>(count));
        for (const ibv_wc& completion : completions)
            if (completion.status != IBV_WC_SUCCESS) report_failure(completions);
        return completions;
    }
    std::span<const ibv_wc> poll() { return poll(batch_); }

    // Arms the queue and returns, so that the caller polls once more; only the call after that blocks.
    void sleep();

private:
    [[noreturn]] void report_failure(std::span<const ibv_wc> completions) const;

    Owned<ibv_comp_channel> channel_;
    Owned<ibv_cq> queue_;
    bool armed_ = false;
    Batch batch_{};
};

}  // namespace wiregap::verbs

#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "backend/contract.hpp"

namespace wiregap {

template <class Q>
concept Queue = requires(Q queue, std::size_t qp, unsigned requests) {
    queue.post(qp, requests);                                // always accepted within the depth
    { queue.progress() } -> std::same_as<bool>;              // reaps, serves the peer; true if anything moved
    { queue.completed(qp) } -> std::same_as<std::uint64_t>;  // since the run began
    { queue.served() } -> std::same_as<bool>;                // the peer needs nothing more from this rank
    queue.sleep();
};

// Reading the clock costs more than a request may, so only this many operations of a run are timed singly.
constexpr std::uint64_t timed_operations = 256;

// Follows some operations from the post of their first request to the completion of their last.
class OperationTimer {
public:
    OperationTimer(std::uint64_t requests, std::uint64_t blocks)
        : blocks_(blocks), stride_(divide_up(requests / blocks, timed_operations) * blocks) {
        followed_.reserve(timed_operations);
        times_.reserve(timed_operations);
    }

    void before_post(std::uint64_t posted_after) {
        if (posted_after <= next_) return;
        const std::uint64_t first = (posted_after - 1) / blocks_ * blocks_;
        next_ = first + stride_;
        awaited_ = std::min(awaited_, first + blocks_);
        followed_.push_back({first + blocks_, Clock::now()});
    }

    void after_reap(std::uint64_t completed) {
        if (completed < awaited_) return;
        const Clock::time_point now = Clock::now();
        while (completed >= awaited_) {
            times_.emplace_back(now - followed_[times_.size()].posted_at);
            awaited_ = times_.size() < followed_.size() ? followed_[times_.size()].end : never;
        }
    }

    std::vector<Seconds> take() { return std::move(times_); }

private:
    static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();
    struct Followed {
        std::uint64_t end;
        Clock::time_point posted_at;
    };

    std::uint64_t blocks_, stride_;
    std::uint64_t next_ = 0;  // the first request of the next operation to follow
    std::uint64_t awaited_ = never;
    std::vector<Followed> followed_;
    std::vector<Seconds> times_;
};

// The measuring loop. Posts `counts[qp]` requests on each QP in lists of `batch`, never more than `depth`
// at once, and times the first post to the last completion.
template <Queue Q>
FlowTimes keep_window_full(Q& queue, std::span<const std::uint64_t> counts, const Plan& plan,
                           const WaitPolicy& policy) {
    const Settings& settings = plan.settings;
    const std::uint64_t depth = settings.depth;
    const std::uint64_t batch = settings.batch;
    std::vector<std::uint64_t> posted(counts.size());
    OperationTimer timer(counts.empty() ? 0 : counts[0], plan.blocks);
    Waiter waiter(policy, settings.completion);

    const Clock::time_point start = Clock::now();
    for (;;) {
        bool finished = true;
        bool progressed = false;
        for (std::size_t qp = 0; qp < counts.size(); ++qp) {
            const std::uint64_t completed = queue.completed(qp);
            if (qp == 0) timer.after_reap(completed);
            finished = finished && completed == counts[qp];
            // One list a turn: QPs take turns, and completions are seen when they happen.
            const std::uint64_t requests = std::min(batch, counts[qp] - posted[qp]);
            if (requests == 0 || posted[qp] + requests - completed > depth) continue;
            posted[qp] += requests;
            if (qp == 0) timer.before_post(posted[qp]);
            queue.post(qp, static_cast<unsigned>(requests));
            progressed = true;
        }
        if (finished) break;
        waiter.after_turn(queue.progress() || progressed, queue);
    }
    const Clock::time_point end = Clock::now();
    // The other direction may be slower, which says nothing of this one.
    while (!queue.served()) waiter.after_turn(queue.progress(), queue);
    return {start, end, timer.take()};
}

}  // namespace wiregap

#include "job/threads.hpp"

#include <algorithm>
#include <ctime>
#include <thread>

#include "backend/gpu/gpu.hpp"
#include "probe/scheduling.hpp"

namespace wiregap {
namespace {

Seconds thread_time() {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

RankTimes work(Session& session, unsigned thread, WaitPolicy policy, Clock::time_point start) {
    PauseTimes paused;
    policy.pauses = &paused;
    const Seconds queued = run_queue_wait();
    // A sleep may overrun, so the last of the wait is spent awake.
    std::this_thread::sleep_until(start - std::chrono::microseconds(300));
    while (Clock::now() < start) std::this_thread::yield();
    const Seconds before = thread_time();
    const Clock::time_point began = Clock::now();
    RankTimes times = session.run(thread, policy);
    times.thread_load =
        (thread_time() - before) / std::max<Seconds>(Clock::now() - began, std::chrono::milliseconds(1));
    times.run_queue_wait = run_queue_wait() - queued - paused.harmless_queueing;
    // The longest first, and no more than fit a small message.
    constexpr std::size_t most_pauses = 64;
    times.pauses = std::move(paused.lengths);
    std::ranges::sort(times.pauses, std::greater());
    times.pauses.resize(std::min(times.pauses.size(), most_pauses));
    return times;
}

void add_thread(RankTimes& rank, const RankTimes& thread) {
    rank.thread_load = std::max(rank.thread_load, thread.thread_load);
    rank.run_queue_wait = std::max(rank.run_queue_wait, thread.run_queue_wait);
    rank.pauses = std::max(rank.pauses, thread.pauses);
    if (!thread.posted()) return;
    rank.start = rank.posted() ? std::min(rank.start, thread.start) : thread.start;
    rank.end = std::max(rank.end, thread.end);
    rank.operations.insert(rank.operations.end(), thread.operations.begin(), thread.operations.end());
    rank.entries = thread.entries;
    rank.lining_up = thread.lining_up;
    rank.timings.merge(thread.timings);
}

}  // namespace

RankTimes RankThreads::run(Session& session, unsigned threads, const GpuContext* gpu, WaitPolicy policy,
                           Clock::time_point start) {
    const std::vector<Connection*> connections = session.connections();
    std::vector<std::future<RankTimes>> results;
    dismissed_ = false;
    for (unsigned thread = 0; thread < threads; ++thread) {
        std::packaged_task<RankTimes()> task([=, &session] {
            if (gpu != nullptr) gpu->enter();
            return work(session, thread, policy, start);
        });
        results.push_back(task.get_future());
        Connection* served = thread < connections.size() && connections[thread]->needs_attention()
                                 ? connections[thread]
                                 : nullptr;
        if (served == nullptr && thread + 1 == threads) {
            task();
            break;
        }
        threads_.push_back(
            std::async(std::launch::async, [this, served, policy, task = std::move(task)]() mutable {
                task();
                if (served != nullptr) serve(*served, policy);
            }));
    }
    RankTimes times;
    for (auto& result : results) add_thread(times, result.get());
    return times;
}

// A peer's transfers through a NIC show no progress here, so only the peer can time out.
void RankThreads::serve(Connection& connection, WaitPolicy policy) const {
    Heartbeat unused;
    Waiter waiter({Seconds::max(), policy.crowded, &unused}, Completion::poll);
    while (!dismissed_.load(std::memory_order_relaxed)) waiter.after_turn(connection.attend());
}

void RankThreads::dismiss() {
    dismissed_ = true;
    for (auto& thread : std::exchange(threads_, {})) thread.get();
}

}  // namespace wiregap

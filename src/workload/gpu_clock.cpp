#include "workload/gpu_clock.hpp"

#include <deque>

namespace wiregap {

RankTimes time_on_gpu(const QueuedWork& work, std::uint64_t count, const WaitPolicy& policy) {
    // A mark after each list shows progress, and keeps the driver's queue from filling.
    const std::uint64_t list = std::clamp((256_MiB).count / work.size.count, 1UL, 16UL);
    constexpr std::size_t lists_ahead = 4;
    const auto each = [&](auto call) { std::ranges::for_each(work.streams, std::mem_fn(call)); };
    Waiter waiter(policy, Completion::poll);
    std::deque<std::pair<GpuStream*, std::uint64_t>> marks;
    RankTimes times{.start = Clock::now()};
    bool is_held = work.is_gated;
    const auto wait_until_left = [&](std::size_t lists) {
        if (marks.size() > lists * work.streams.size() && std::exchange(is_held, false)) {
            times.start = Clock::now();
            each(&GpuStream::release);
        }
        while (marks.size() > lists * work.streams.size()) {
            const bool is_done = marks.front().first->has_reached(marks.front().second);
            is_done ? marks.pop_front() : work.watch();
            waiter.after_turn(is_done);
        }
    };

    if (is_held) each(&GpuStream::hold);
    each(&GpuStream::start_clock);
    for (std::uint64_t queued = 1; queued <= count; ++queued) {
        work.queue_one();
        policy.heartbeat->beat();
        if (queued == count) each(&GpuStream::stop_clock);
        if (queued % list != 0 && queued != count) continue;
        for (GpuStream* stream : work.streams) marks.emplace_back(stream, stream->mark());
        wait_until_left(queued == count ? 0 : lists_ahead);
    }
    Clock::duration time = std::chrono::nanoseconds(1);
    for (GpuStream* stream : work.streams)
        time = std::max(time, std::chrono::ceil<Clock::duration>(stream->clock()));
    times.end = times.start + time;
    times.operations = {Seconds(time) / real(count)};
    return times;
}

}  // namespace wiregap

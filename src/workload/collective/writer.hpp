#pragma once

#include <algorithm>
#include <functional>
#include <map>

#include "workload/collective/schedule.hpp"

namespace wiregap {

struct Range {
    std::size_t at = 0;
    std::size_t size = 0;

    Range from(std::size_t base) const { return {base + at, size}; }
    Range within(Range other) const {
        const std::size_t start = std::max(at, other.at);
        return {start, std::max(start, std::min(at + size, other.at + other.size)) - start};
    }
};

// Some ranks in a ring, seen from one of them.
struct RankRing {
    std::vector<unsigned> members;
    std::size_t place = 0;

    std::size_t size() const { return members.size(); }
    std::size_t behind(std::size_t steps) const { return (place + size() - steps % size()) % size(); }
    unsigned before(std::size_t steps = 1) const { return members[behind(steps)]; }
    unsigned after(std::size_t steps = 1) const { return members[(place + steps) % size()]; }
};

// Twice the chunks that one peer may have in flight.
inline std::size_t scratch_slots(const Plan& plan) {
    return 2 *
           std::min(std::size_t{plan.settings.depth} * plan.settings.qps,
                    plan.workload == Workload::sum ? SIZE_MAX : divide_up(plan.size.count, plan.chunk.count));
}

// An algorithm is written as if each call ended before the next began. The writer cuts messages into chunks,
// and lets each wait only for those whose memory it touches.
//
// All ranks must write their messages in one order of time, a step's send before its receive. The earliest
// message that is left can then always go, however few credits there are.
class Writer {
public:
    Writer(const Plan& plan, unsigned rank, Waits waits)
        : plan_(plan), rank_(rank), layout_(plan, rank), waits_(waits == Waits::included) {}

    const Plan& plan() const { return plan_; }
    unsigned rank() const { return rank_; }
    const Layout& layout() const { return layout_; }
    RankRing everyone() const;
    // Room for one chunk. The slots are used in turn.
    std::size_t scratch(std::size_t slot) const {
        return layout_.scratch + slot % scratch_slots(plan_) * plan_.chunk.count;
    }
    // One of `count` nearly equal parts, in whole elements.
    Range part(Range whole, std::size_t index, std::size_t count) const;

    void send(unsigned peer, Range data, std::optional<std::size_t> landing = {});
    // The other end of a send that named `place` as its landing.
    void land(unsigned peer, Range place) { take({.peer = peer, .size = place.size, .landing = place.at}); }
    void receive(unsigned peer, Range place) { take({.peer = peer, .size = place.size, .result = place.at}); }
    void reduce(unsigned peer, Range addend, std::size_t result) {
        take({.peer = peer, .size = addend.size, .addend = addend.at, .result = result});
    }
    void reduce_here(std::size_t source, Range addend, std::size_t result) {
        take({.source = source, .size = addend.size, .addend = addend.at, .result = result});
    }
    void copy(Range source, std::size_t result) {
        if (source.at != result) take({.source = source.at, .size = source.size, .result = result});
    }

    // A token goes after all earlier receives, and holds up all later sends where it is awaited.
    void signal(unsigned peer);
    void await(unsigned peer);

    // What a phase does at one step, to one slice.
    struct Slice : Range {
        std::size_t position;  // its place in the window
    };
    struct Phase {
        std::size_t steps;
        std::function<void(std::size_t step, Slice slice)> write;
    };
    // Cuts `size` bytes into slices of at most `chunks` chunks, which pass through the phases in windows. One
    // slice is summed while the others are on the wire, and is still in the cache when it is sent on. Each
    // phase works on another window, so the sums are spread over the whole time.
    void pipeline(std::size_t size, std::size_t chunks, const std::vector<Phase>& phases) const;

    Schedule take() { return std::move(schedule_); }

private:
    // The latest of the numbers that ranges of memory were marked with.
    class Marks {
    public:
        void mark(Range range, std::size_t number);
        std::size_t latest(Range range) const;

    private:
        std::map<std::size_t, std::size_t> from_{{0, 0}};
    };

    void take(const Receive& whole);

    const Plan& plan_;
    unsigned rank_;
    Layout layout_;
    bool waits_;
    Schedule schedule_;
    Marks written_, sent_;
    std::size_t awaited_ = 0;
};

}  // namespace wiregap

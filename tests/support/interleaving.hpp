#pragma once

#include <cstring>
#include <map>
#include <random>
#include <span>

#include "support/expect.hpp"
#include "workload/collective/schedule.hpp"
#include "workload/collective/sums.hpp"

namespace wiregap {

// Runs a plan's schedules one action at a time, in a random order that they allow, over the worst transport
// that the contract allows. An edge has one credit. A message lands as soon as it is sent; one without a
// landing place is read from its sender, and complete, only when the receiver asks for it.
class Interleaving {
public:
    Interleaving(const Plan& plan, unsigned iterations)
        : reducer_(reducer_for(plan.element, plan.reduction)) {
        for (unsigned rank = 0; rank < plan.ranks(); ++rank)
            ranks_.push_back(
                {schedule_of(plan, rank), std::vector<std::byte>(Layout(plan, rank).total), iterations});
    }

    std::byte* memory(unsigned rank) { return ranks_[rank].memory.data(); }

    // False if the ranks got stuck, or left a message behind.
    bool run(std::mt19937& random) {
        const std::size_t actions = 2 * ranks_.size();
        // Some go on for a long time, so that ranks get far ahead of others.
        for (std::size_t failures = 0, action = 0; failures < actions;) {
            const auto rank = static_cast<unsigned>(action / 2);
            const bool acted = action % 2 == 0 ? send(rank) : receive(rank);
            failures = acted ? 0 : failures + 1;
            action = !acted ? (action + 1) % actions : random() % 3 == 0 ? random() % actions : action;
        }
        return wires_.empty() &&
               std::ranges::all_of(ranks_, [](const State& state) { return state.iterations == 0; });
    }

private:
    struct State {
        Schedule schedule;
        std::vector<std::byte> memory;
        unsigned iterations;
        std::vector<bool> complete{};  // for each send so far
        std::size_t received = 0;
        std::optional<std::vector<std::byte>> arrived{};

        std::size_t freed() const {
            return static_cast<std::size_t>(std::ranges::find(complete, false) - complete.begin());
        }
    };

    bool send(unsigned rank) {
        State& state = ranks_[rank];
        if (state.iterations == 0) return false;
        if (state.freed() == state.schedule.sends.size() &&
            state.received == state.schedule.receives.size()) {
            state.complete.clear();
            state.received = 0;
            --state.iterations;
            return true;
        }
        if (state.complete.size() == state.schedule.sends.size()) return false;
        const Send& send = state.schedule.sends[state.complete.size()];
        if (state.received < send.after_receives ||
            !wires_.emplace(Edge{rank, send.peer}, state.complete.size()).second)
            return false;
        if (send.landing)
            std::memcpy(&ranks_[send.peer].memory.at(*send.landing), &state.memory[send.offset], send.size);
        state.complete.push_back(false);
        return true;
    }

    bool fetch(unsigned rank, const Receive& receive) {
        const auto wire = wires_.find({receive.peer.value(), rank});
        if (wire == wires_.end()) return false;
        State& sender = ranks_[wire->first.from];
        const Send& send = sender.schedule.sends[wire->second];
        EXPECT_EQ(send.size, receive.size);
        EXPECT_EQ(send.landing, receive.landing);
        const auto data = std::span(sender.memory).subspan(send.offset, send.size);
        ranks_[rank].arrived.emplace(data.begin(), data.end());
        sender.complete[wire->second] = true;
        wires_.erase(wire);
        return true;
    }

    bool receive(unsigned rank) {
        State& state = ranks_[rank];
        if (state.iterations == 0 || state.received == state.schedule.receives.size()) return false;
        const Receive& receive = state.schedule.receives[state.received];
        if (receive.peer && !state.arrived) return fetch(rank, receive);
        if (state.freed() < receive.after_sends) return false;
        const std::byte* data = state.arrived ? state.arrived->data() : &state.memory[receive.source];
        if (receive.result) {
            EXPECT_LE(*receive.result + receive.size, state.memory.size());
            std::byte* result = &state.memory[*receive.result];
            receive.addend ? reducer_(result, &state.memory[*receive.addend], data, receive.size)
                           : static_cast<void>(std::memcpy(result, data, receive.size));
        }
        state.arrived.reset();
        ++state.received;
        return true;
    }

    Reducer reducer_;
    std::vector<State> ranks_;
    std::map<Edge, std::size_t> wires_;  // the sender's number of the message on each
};

}  // namespace wiregap

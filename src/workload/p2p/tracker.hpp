#pragma once

#include <atomic>
#include <vector>

#include "workload/session.hpp"

namespace wiregap {

// Where operations lie. The number of slots is even, so alternating writes and reads never share one.
Places places_of_a_load(const Plan& plan);
Operation operation_of(const Plan& plan, const Places& places, std::uint64_t id);

// Tracks the operations of one load test, without a lock and in bounded memory.
//
// Each operation in flight has an entry, which one thread owns. Whichever thread polls a completion puts the
// entry in its owner's mailbox. An operation's time starts before its post and ends after its poll, and a
// batch's covers all its operations, so no rate can exceed what really moved.
class OperationTracker {
public:
    using Now = Clock::time_point (*)();

    OperationTracker(const Plan& plan, const Places& places, std::uint64_t operations, Now now = Clock::now);

    // One thread's part. Threads may share `transfers`.
    RankTimes drive(unsigned thread, Transfers& transfers, const WaitPolicy& policy);

private:
    struct Span {
        Clock::time_point posted, completed;
    };
    struct alignas(64) Entry {
        std::uint64_t id = 0;
        Clock::time_point posted, completed;
        Entry* next = nullptr;
    };
    struct alignas(64) Mailbox {
        std::atomic<Entry*> first{nullptr};
    };
    // These are reused in turn. An operation waits until the one for its batch is free.
    struct Batch {
        std::atomic<std::uint64_t> number;
        std::atomic<unsigned> finished;
    };

    bool may_post(std::uint64_t id) const;
    void deliver(std::uint32_t tag, Clock::time_point now);
    void retire(const Entry& entry, RankTimes& times);
    Bytes bytes_of(std::uint64_t id) const { return size_of_operation(plan_, id) * plan_.blocks; }

    const Plan& plan_;
    const Places& places_;
    std::uint64_t operations_;
    Now now_;
    std::vector<Entry> entries_;
    std::vector<Mailbox> mailboxes_;
    std::vector<Batch> batches_;
    std::vector<Span> spans_;  // of the operations of `batches_`
    alignas(64) std::atomic<std::uint64_t> next_id_{0};
};

}  // namespace wiregap

#include "workload/p2p/tracker.hpp"

#include <algorithm>

namespace wiregap {

Places places_of_a_load(const Plan& plan) {
    Places places(plan, plan.span, plan.load->concurrency);
    if (plan.load->alternate) places.slots += places.slots % 2;
    return places;
}

Operation operation_of(const Plan& plan, const Places& places, std::uint64_t id) {
    const bool reads = (plan.workload == Workload::read) != (plan.load->alternate && id % 2 == 1);
    return {0, reads ? 1U : 0U, id % places.slots * places.slot_bytes, size_of_operation(plan, id).count};
}

OperationTracker::OperationTracker(const Plan& plan, const Places& places, std::uint64_t operations, Now now)
    : plan_(plan),
      places_(places),
      operations_(operations),
      now_(now),
      entries_(plan.load->concurrency),
      mailboxes_(plan.settings.threads),
      batches_(std::max(65536 / entries_.size(), 4UL)),
      spans_(batches_.size() * entries_.size()) {
    for (std::size_t i = 0; i < batches_.size(); ++i) batches_[i].number = i;
}

RankTimes OperationTracker::drive(unsigned thread, Transfers& transfers, const WaitPolicy& policy) {
    const unsigned caller = plan_.load->shared_qp ? thread : 0;
    std::vector<Entry*> free;
    for (std::size_t tag = thread; tag < entries_.size(); tag += mailboxes_.size())
        free.push_back(&entries_[tag]);
    const std::size_t own = free.size();
    std::vector<std::uint32_t> tags;
    Waiter waiter(policy, plan_.settings.completion);
    RankTimes times{.start = Clock::time_point::max()};

    // An id is drawn only for a free entry, so that a batch's operations are consecutive in time too.
    std::uint64_t id = 0;
    bool is_drawn = false;
    const auto is_done = [&] { return id >= operations_ && free.size() == own; };
    while (!is_done()) {
        if (!is_drawn && !free.empty()) {
            id = next_id_.fetch_add(1, std::memory_order_relaxed);
            is_drawn = true;
        }
        bool progressed = is_drawn && may_post(id);
        if (progressed) {
            Entry& entry = *free.back();
            free.pop_back();
            entry.id = id;
            is_drawn = false;
            Operation operation = operation_of(plan_, places_, entry.id);
            operation.tag = static_cast<std::uint32_t>(&entry - entries_.data());
            entry.posted = now_();
            transfers.post(caller, operation);
        }

        tags.clear();
        progressed = transfers.poll(caller, tags) || progressed;
        const Clock::time_point now = tags.empty() ? Clock::time_point() : now_();
        for (const std::uint32_t tag : tags) deliver(tag, now);

        std::atomic<Entry*>& mail = mailboxes_[thread].first;
        Entry* entry = mail.load(std::memory_order_relaxed) != nullptr
                           ? mail.exchange(nullptr, std::memory_order_acquire)
                           : nullptr;
        for (; entry != nullptr; entry = entry->next, progressed = true) {
            retire(*entry, times);
            free.push_back(entry);
        }
        waiter.after_turn(progressed || is_done(), transfers);
    }
    return times;
}

bool OperationTracker::may_post(std::uint64_t id) const {
    const std::uint64_t number = id / entries_.size();
    return id < operations_ &&
           batches_[number % batches_.size()].number.load(std::memory_order_acquire) == number;
}

void OperationTracker::deliver(std::uint32_t tag, Clock::time_point now) {
    Entry& entry = entries_.at(tag);
    std::atomic<Entry*>& mail = mailboxes_[tag % mailboxes_.size()].first;
    entry.completed = now;
    entry.next = mail.load(std::memory_order_relaxed);
    while (!mail.compare_exchange_weak(entry.next, &entry, std::memory_order_release,
                                       std::memory_order_relaxed)) {
    }
}

void OperationTracker::retire(const Entry& entry, RankTimes& times) {
    const auto note = [](Distribution& seconds, Distribution& rates, Bytes bytes, Span span) {
        // A time below the clock's resolution must not give an infinite rate.
        const Seconds time = std::max(span.completed - span.posted, Clock::duration{1});
        seconds.add(time.count());
        rates.add((bytes / time).bytes_per_s);
    };
    const Span span{entry.posted, entry.completed};
    note(times.timings.seconds, times.timings.rates, bytes_of(entry.id), span);
    times.start = std::min(times.start, span.posted);
    times.end = std::max(times.end, span.completed);

    // The thread that retires a batch's last operation records the batch's time.
    const std::uint64_t number = entry.id / entries_.size();
    Batch& batch = batches_[number % batches_.size()];
    spans_[entry.id % spans_.size()] = span;
    if (batch.finished.fetch_add(1, std::memory_order_acq_rel) + 1 != entries_.size()) return;
    Span whole = span;
    Bytes bytes;
    for (std::uint64_t id = number * entries_.size(); id < (number + 1) * entries_.size(); ++id) {
        const Span& part = spans_[id % spans_.size()];
        whole = {std::min(whole.posted, part.posted), std::max(whole.completed, part.completed)};
        bytes = bytes + bytes_of(id);
    }
    note(times.timings.batch_seconds, times.timings.batch_rates, bytes, whole);
    batch.finished.store(0, std::memory_order_relaxed);
    batch.number.store(number + batches_.size(), std::memory_order_release);
}

}  // namespace wiregap

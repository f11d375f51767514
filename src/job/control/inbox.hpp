#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace wiregap {

// Messages on their way from the group's thread to the main thread.
class Inbox {
public:
    explicit Inbox(unsigned world) : queues_(world) {}

    void put(unsigned rank, std::optional<std::string> message) {
        const std::lock_guard lock(mutex_);
        queues_.at(rank).push_back(std::move(message));
        arrived_.notify_one();
    }

    // Nothing more will come from this rank.
    void lose(unsigned rank, std::string why) {
        const std::lock_guard lock(mutex_);
        losses_.emplace(rank, std::move(why));
        arrived_.notify_one();
    }

    std::map<unsigned, std::string> losses() {
        const std::lock_guard lock(mutex_);
        return losses_;
    }

    // The watchdog bounds this wait.
    std::optional<std::string> take(unsigned rank) {
        std::unique_lock lock(mutex_);
        auto& queue = queues_.at(rank);
        awaited_ = rank;
        arrived_.wait(lock, [&] { return !queue.empty() || losses_.contains(rank); });
        awaited_.reset();
        if (queue.empty()) return std::nullopt;
        auto message = std::move(queue.front());
        queue.pop_front();
        return message;
    }

    std::optional<unsigned> awaited() {
        const std::lock_guard lock(mutex_);
        return awaited_;
    }

private:
    std::mutex mutex_;
    std::condition_variable arrived_;
    std::vector<std::deque<std::optional<std::string>>> queues_;
    std::map<unsigned, std::string> losses_;
    std::optional<unsigned> awaited_;
};

}  // namespace wiregap

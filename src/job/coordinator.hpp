#pragma once

#include <functional>
#include <vector>

#include "job/orders.hpp"
#include "job/runner.hpp"

namespace wiregap {

// Gives every rank its order and returns their answers by rank. No rank gets the next before all have
// answered.
using Ask = std::function<std::vector<Answer>(const OrderFor&)>;

// Reads the clock that the ranks' work takes time on.
using Now = std::function<Clock::time_point()>;

// Rank 0's side of running a plan.
class Coordinator final : public Runner {
public:
    Coordinator(Ask ask, const Cluster& cluster, Clock::time_point began, bool is_strict = false,
                Now now = Clock::now)
        : ask_(std::move(ask)),
          now_(std::move(now)),
          cluster_(cluster),
          began_(began),
          is_strict_(is_strict) {}

    Repeat repeat(const Plan& plan, std::uint64_t operations) override;
    Trial try_out(const Plan& plan, Seconds timeout) override;
    void reserve_for(const std::vector<Plan>& plans) override;
    void close_all() override;
    const Cluster& cluster() const override { return cluster_; }
    void add_log_to(Log& log) const override {
        std::tie(log.nccl, log.signs) = std::tie(log_.nccl, log_.signs);
    }
    // Must be the job's last order.
    void leave() { tell(to_all({.kind = OrderKind::leave})); }
    Seconds elapsed() const override { return now_() - began_ - starting_; }

private:
    std::vector<Answer> tell(const OrderFor& order_for);
    std::vector<Bytes> room_for(const Plan& plan) const;
    void make_room_to_lock(const Plan& plan);
    std::size_t session_for(const Plan& plan);
    std::vector<Seconds> start_times(const Plan& plan, Seconds told,
                                     const std::vector<Answer>& answers) const;
    Repeat run_once(const Plan& plan, std::uint64_t operations);
    bool orders_take_the_path_of(const Plan& plan) const;
    std::vector<PortCounters> combine_counters(const Plan& plan, const std::vector<Answer>& answers) const;

    Ask ask_;
    Now now_;
    const Cluster& cluster_;
    Clock::time_point began_;
    Seconds starting_{};  // spent in starting a library, which is no part of the budget
    bool is_strict_;      // a fallback ends the job
    Log log_;             // of the library as the user runs it
    Log variant_log_;     // of the library in groups or with other variables, since the last plan was opened
    std::vector<Bytes> locked_;                                  // by rank, for all the open plans
    std::vector<Plan> open_;                                     // by session
    std::vector<std::pair<Plan, std::vector<Bytes>>> reserved_;  // with the memory that each rank needs
    std::uint64_t epoch_ = 0;
    std::optional<Seconds> trial_timeout_;
};

// A repeat's times, from what each rank answered to the order to run.
Repeat combine_times(const Plan& plan, const Cluster& cluster, const std::vector<Answer>& answers);

// Adds what the ranks' logs have said since the last repeat, and gives the repeat its route and its paths.
void follow_nccl(const std::vector<Answer>& checked, const Plan& plan, const Cluster& cluster, Log& log,
                 Repeat& repeat);

}  // namespace wiregap

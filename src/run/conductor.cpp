#include "run/conductor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "workload/session.hpp"

namespace wiregap {
namespace {

struct Refused : RunError {
    using RunError::RunError;
};

}  // namespace

std::vector<Answer> Conductor::tell(Order order) {
    order.tentative = tentative_;
    std::vector<Answer> answers = ask_(order);
    for (const Answer& answer : answers)
        if (answer.error) throw Refused(*answer.error);
    return answers;
}

std::size_t Conductor::session_for(const Plan& plan) {
    const auto session = static_cast<std::size_t>(std::ranges::find(open_, plan) - open_.begin());
    if (session < open_.size()) return session;
    open_.push_back(plan);

    const std::vector<Answer> opened = tell({.verb = Verb::open, .session = session, .plan = plan});
    Order connect{.verb = Verb::connect, .session = session};
    connect.addresses.assign(plan.settings.threads, std::vector<std::string>(opened.size()));
    for (std::size_t rank = 0; rank < opened.size(); ++rank)
        for (std::size_t thread = 0; thread < opened[rank].addresses.size(); ++thread)
            connect.addresses.at(thread)[rank] = opened[rank].addresses[thread];
    tell(std::move(connect));
    return session;
}

Repeat Conductor::repeat(const Plan& plan, std::uint64_t operations) {
    const std::size_t session = session_for(plan);
    tell({.verb = Verb::prepare, .session = session, .operations = operations, .epoch = ++epoch_});
    Repeat repeat =
        combine_times(plan, tell({.verb = Verb::run, .session = session, .crowded = crowded_ranks(plan)}));
    repeat.sample.operations = operations;

    const std::vector<Answer> checked = tell({.verb = Verb::check, .session = session});
    for (std::size_t rank = 0; rank < checked.size(); ++rank) {
        if (const auto& wrong = checked[rank].wrong_data)
            throw WrongData(fmt::format("rank {} has wrong data after {} of {} over {}: {}", rank,
                                        name(plan.workload), text(plan.size), plan.transport, *wrong),
                            plan);
        repeat.cpu_load = std::max(repeat.cpu_load, checked[rank].cpu_load);
    }
    repeat.counters = combine_counters(plan, checked);
    return repeat;
}

bool Conductor::works(const Plan& plan) {
    tentative_ = true;
    bool worked = true;
    try {
        repeat(plan, 1);
    } catch (const Refused&) {
        worked = false;
    }
    tentative_ = false;
    if (!worked) close_all();
    return worked;
}

void Conductor::close_all() {
    tell({.verb = Verb::close});
    open_.clear();
}

std::vector<unsigned> Conductor::crowded_ranks(const Plan& plan) const {
    std::map<std::string, unsigned> threads;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (takes_part(plan, rank)) threads[cluster_.host_of(rank).machine] += plan.settings.threads;
    std::vector<unsigned> crowded;
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (const Host& host = cluster_.host_of(rank); threads[host.machine] > host.cores)
            crowded.push_back(rank);
    return crowded;
}

// A collective takes as long as its slowest rank. Pairs take from the first post to the last completion,
// which ranks of one machine can tell exactly, having one clock.
Repeat Conductor::combine_times(const Plan& plan, const std::vector<Answer>& answers) const {
    const bool pairs = is_point_to_point(plan.workload);
    Repeat repeat;
    std::map<std::string, std::pair<Seconds, Seconds>> spans;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        const Answer& answer = answers[rank];
        repeat.rank_times.push_back(answer.end - answer.start);
        repeat.cpu_load = std::max(repeat.cpu_load, answer.cpu_load);
        if (answer.operation_times.empty()) continue;  // it posted nothing

        const std::string clock =
            plan.workload == Workload::allreduce ? std::to_string(rank) : cluster_.host_of(rank).machine;
        auto& [start, end] = spans.emplace(clock, std::pair(answer.start, answer.end)).first->second;
        start = std::min(start, answer.start);
        end = std::max(end, answer.end);
        repeat.sample.wall = std::max(repeat.sample.wall, end - start);

        std::vector<Seconds>& times = repeat.operation_times;
        if (pairs || times.empty()) {
            times.insert(times.end(), answer.operation_times.begin(), answer.operation_times.end());
        } else {
            std::ranges::transform(times, answer.operation_times, times.begin(), std::ranges::max);
        }
    }
    return repeat;
}

std::vector<PortCounters> Conductor::combine_counters(const Plan& plan,
                                                      const std::vector<Answer>& answers) const {
    std::vector<PortCounters> ports;
    std::map<const Port*, std::size_t> index;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        if (!takes_part(plan, rank)) continue;
        const auto [entry, added] = index.emplace(cluster_.port(rank, plan.devices[rank]).port, ports.size());
        if (added) ports.push_back({rank, plan.devices[rank], answers[rank].port_counters});
        for (const auto& [name, value] : answers[rank].own_counters)
            ports[entry->second].growth[name] += value;
    }
    return ports;
}

}  // namespace wiregap

#include "job/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "job/stalls.hpp"
#include "model/collectives.hpp"
#include "plan/pinning.hpp"
#include "plan/refusals.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

struct Refused : RunError {
    using RunError::RunError;
};

// Rank 0 needs far less than this to give three small orders to thousands of ranks.
constexpr Seconds late_order{1};

// Where a plan divides the job, each rank sees only its own group, and by the ranks that it has there.
class Groups {
public:
    explicit Groups(const Plan& plan) : plan_(plan) {
        if (plan.groups.empty()) return;
        members_ = ranks_by_node(plan.groups, plan.ranks());
        plan_ranks_.resize(plan.ranks());
        for (const std::vector<unsigned>& group : members_) {
            plans_.push_back(among(plan, group));
            for (unsigned i = 0; i < group.size(); ++i) plan_ranks_[group[i]] = i;
        }
    }

    void give_plan(Order& order, unsigned rank) const {
        order.plan = plans_.empty() ? plan_ : plans_[plan_.groups[rank]];
        if (plans_.empty()) return;
        order.plan_rank = plan_ranks_[rank];
        order.group = members_[plan_.groups[rank]];
    }

    void to_job_ranks(std::vector<Addresses>& addresses, unsigned rank) const {
        if (!plans_.empty()) renumber(addresses, members_[plan_.groups[rank]]);
    }

    void to_plan_ranks(std::vector<Addresses>& addresses) const {
        if (!plans_.empty()) renumber(addresses, plan_ranks_);
    }

private:
    static void renumber(std::vector<Addresses>& by_thread, const std::vector<unsigned>& numbers) {
        for (Addresses& addresses : by_thread)
            for (auto& [peer, address] : std::exchange(addresses, {}))
                addresses.emplace(numbers.at(peer), std::move(address));
    }

    const Plan& plan_;
    std::vector<std::vector<unsigned>> members_;
    std::vector<Plan> plans_;
    std::vector<unsigned> plan_ranks_;
};

Seconds longest_work(const std::vector<Answer>& answers) {
    return std::ranges::max_element(answers, {}, &Answer::took)->took;
}

}  // namespace

std::vector<Answer> Coordinator::tell(const OrderFor& order_for) {
    std::vector<Answer> answers = ask_([&](unsigned rank) {
        Order order = order_for(rank);
        order.may_fail = trial_timeout_.has_value();
        order.timeout = trial_timeout_;
        return order;
    });
    for (const Answer& answer : answers)
        if (answer.error) throw Refused(*answer.error);
    return answers;
}

void Coordinator::reserve_for(const std::vector<Plan>& plans) {
    for (const Plan& plan : plans) {
        std::vector<Bytes>& needs = reserved_.emplace_back(plan, plan.ranks()).second;
        for (unsigned rank = 0; rank < plan.ranks(); ++rank)
            if (takes_part(plan, rank)) needs[rank] = memory_needed(plan, rank);
    }
}

std::vector<Bytes> Coordinator::room_for(const Plan& plan) const {
    std::vector<Bytes> room(plan.ranks());
    if (std::ranges::none_of(reserved_, [&](const auto& entry) { return entry.first == plan; })) return room;
    for (const auto& [other, needs] : reserved_)
        if (can_share_memory(plan, other))
            std::ranges::transform(room, needs, room.begin(), std::ranges::max);
    return room;
}

// The kernel counts memory once for each plan that registers it, even if they share the buffer.
void Coordinator::make_room_to_lock(const Plan& plan) {
    if (std::ranges::none_of(cluster_.ranks, [](const Rank& rank) { return rank.lockable.has_value(); }))
        return;
    constexpr Bytes for_queues = 1_MiB;
    const std::vector<Bytes> more = locked_memory(plan, cluster_);
    locked_.resize(plan.ranks());
    for (unsigned rank = 0; rank < plan.ranks() && !open_.empty(); ++rank)
        if (locked_[rank] + more[rank] + for_queues > cluster_.ranks[rank].lockable.value_or(unlimited))
            close_all();
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (more[rank] != Bytes{}) locked_[rank] = locked_[rank] + more[rank] + for_queues;
}

std::size_t Coordinator::session_for(const Plan& plan) {
    if (const auto known = std::ranges::find(open_, plan); known != open_.end())
        return static_cast<std::size_t>(known - open_.begin());
    make_room_to_lock(plan);
    const std::size_t session = open_.size();
    open_.push_back(plan);
    variant_log_ = {};

    const Clock::time_point began = now_();
    const std::vector<std::string> cpus = cpus_for(plan, cluster_);
    const std::vector<Bytes> room = room_for(plan);
    const Groups groups(plan);
    std::vector<Answer> opened = tell([&](unsigned rank) {
        Order order{.kind = OrderKind::open,
                    .session = session,
                    .cpus = cpus[rank],
                    .room = room[rank],
                    .on_one_host = cluster_.hosts.size() == 1};
        if (takes_part(plan, rank)) groups.give_plan(order, rank);
        return order;
    });
    for (unsigned rank = 0; rank < opened.size(); ++rank) groups.to_job_ranks(opened[rank].addresses, rank);
    auto addresses = sort_addresses(opened, plan.settings.threads);
    tell([&](unsigned rank) {
        groups.to_plan_ranks(addresses[rank]);
        return Order{.kind = OrderKind::connect, .session = session, .addresses = std::move(addresses[rank])};
    });
    if (library_of(plan.library).starts_once) starting_ += now_() - began;
    return session;
}

Repeat Coordinator::repeat(const Plan& plan, std::uint64_t operations) {
    Repeat repeat = run_once(plan, operations);
    if (needs_own_check(plan, operations)) run_once(plan, 1);
    return repeat;
}

Repeat Coordinator::run_once(const Plan& plan, std::uint64_t operations) {
    const bool is_first = std::ranges::count(open_, plan) == 0;
    const std::size_t session = session_for(plan);
    const Bytes bytes = logical_bytes(plan, operations);
    const Seconds told = now_().time_since_epoch();
    const std::vector<Answer> prepared = tell(to_all(
        {.kind = OrderKind::prepare, .session = session, .operations = operations, .epoch = ++epoch_}));
    const std::vector<unsigned> crowded = crowded_ranks(plan, cluster_);
    const std::vector<Seconds> starts = start_times(plan, told, prepared);
    const std::vector<Answer> ran = tell([&](unsigned rank) {
        return Order{.kind = OrderKind::run,
                     .session = session,
                     .is_crowded = std::ranges::binary_search(crowded, rank),
                     .start = starts[rank]};
    });
    Repeat repeat = combine_times(plan, cluster_, ran);
    repeat.sample.bytes = bytes;
    repeat.sample.operations = operations;

    // NCCL connects its channels in their first operation.
    if (is_first && operations == 1 && library_of(plan.library).starts_once)
        starting_ += now_().time_since_epoch() - told;
    const std::vector<Answer> checked = tell(to_all({.kind = OrderKind::check, .session = session}));
    for (std::size_t rank = 0; rank < checked.size(); ++rank) {
        if (const auto& wrong = checked[rank].wrong_data)
            throw WrongData(fmt::format("rank {} has wrong data after {} over {}: {}", rank, describe(plan),
                                        plan.disk   ? std::string(name(plan.disk->engine))
                                        : plan.copy ? "cuda"
                                                    : plan.library.value_or(plan.transport),
                                        *wrong),
                            plan);
        repeat.cpu_load = std::max(repeat.cpu_load, checked[rank].cpu_load);
        repeat.paths.insert(checked[rank].paths.begin(), checked[rank].paths.end());
        // If the ranks' routes differ, report the worst.
        if (const auto& route = checked[rank].route;
            route && (!repeat.route || route->emulated || route->strays))
            repeat.route = route;
    }
    repeat.counters = combine_counters(plan, checked);
    // A library or a GPU's driver may connect, register or compile in its first operation.
    const bool is_setting_up = is_first && (plan.library || plan.gpu || plan.transport == cluster_.library);
    for (unsigned rank = 0; rank < checked.size() && !is_setting_up; ++rank) {
        if (!takes_part(plan, rank)) continue;
        take_pauses(repeat.sample, rank, ran[rank]);
        take_pauses(repeat.sample, rank, checked[rank]);
        merge(repeat.link_downs, link_downs_in(checked[rank], plan, rank));
    }
    const Seconds delay = now_().time_since_epoch() - told - longest_work(prepared) - repeat.sample.wall -
                          longest_work(checked);
    if (delay > late_order && !is_setting_up && orders_take_the_path_of(plan))
        repeat.sample.control_delay = delay;
    if (library_of(plan.library).chooses_its_path)
        follow_nccl(checked, plan, cluster_,
                    plan.groups.empty() && plan.variables.empty() ? log_ : variant_log_, repeat);
    for (const DataPath path : repeat.paths)
        if (is_strict_ && (is_fallback(path) || path == DataPath::unseen))
            throw RunError(
                fmt::format("--strict: the path of {} is {}", name(plan.workload), describe(path)));
    return repeat;
}

// A host lists the interface that reaches rank 0 first.
bool Coordinator::orders_take_the_path_of(const Plan& plan) const {
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (!takes_part(plan, rank) || plan.devices[rank] != cluster_.host_of(rank).nics.at(0).name)
            return false;
    return transport_of(plan).uses_sockets && cluster_.hosts.size() > 1;
}

Trial Coordinator::try_out(const Plan& plan, Seconds timeout) {
    trial_timeout_ = timeout;
    Trial trial;
    const Seconds spent = elapsed();
    try {
        trial.route = repeat(plan, 1).route;
    } catch (const Refused& refusal) {
        trial.failure = refusal.what();
    } catch (const WrongData&) {
        trial_timeout_.reset();
        throw;
    }
    trial_timeout_.reset();
    if (trial.failure) close_all();
    // A start that fails may hang for minutes first.
    if (trial.failure && library_of(plan.library).starts_once) starting_ += elapsed() - spent;
    return trial;
}

void Coordinator::close_all() {
    if (std::ranges::any_of(open_, [](const Plan& plan) { return plan.gpu.has_value(); }))
        tell(to_all({.kind = OrderKind::disconnect}));
    tell(to_all({.kind = OrderKind::close}));
    open_.clear();
    std::ranges::fill(locked_, Bytes{});
}

// An order reaches the ranks at different times, which would distort a short run. So the ranks that post get
// a common start time, late enough for all to have the order. The arrival of the last order relates each
// machine's clock to ours.
std::vector<Seconds> Coordinator::start_times(const Plan& plan, Seconds told,
                                              const std::vector<Answer>& answers) const {
    std::map<std::string, Seconds> first_heard;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        Seconds& first =
            first_heard.emplace(cluster_.host_of(rank).machine, answers[rank].heard).first->second;
        first = std::min(first, answers[rank].heard);
    }
    Seconds spread{};
    for (unsigned rank = 0; rank < answers.size(); ++rank)
        spread = std::max(spread, answers[rank].heard - first_heard[cluster_.host_of(rank).machine]);
    const Seconds delay =
        now_().time_since_epoch() - told + std::clamp(2 * spread, Seconds{0.001}, Seconds{0.03});

    std::vector<Seconds> starts(answers.size());
    for (unsigned rank = 0; rank < answers.size(); ++rank)
        if (leads(plan, rank)) starts[rank] = first_heard[cluster_.host_of(rank).machine] + delay;
    return starts;
}

std::vector<PortCounters> Coordinator::combine_counters(const Plan& plan,
                                                        const std::vector<Answer>& answers) const {
    std::vector<PortCounters> ports;
    std::map<const Port*, std::size_t> index;
    for (unsigned rank = 0; rank < answers.size(); ++rank) {
        if (!takes_part(plan, rank)) continue;
        const std::vector<Counters>& counters = answers[rank].port_counters;
        const auto port_on = [&](unsigned rail) -> PortCounters& {
            const std::string& device = plan.devices_on(rail)[rank];
            const auto [entry, added] = index.emplace(cluster_.port(rank, device).port, ports.size());
            if (added) ports.push_back({rank, device, rail < counters.size() ? counters[rail] : Counters()});
            return ports[entry->second];
        };
        for (unsigned rail = 0; rail < plan.rails(); ++rail) port_on(rail);
        for (const auto& [name, value] : answers[rank].own_counters) port_on(0).growth[name] += value;
    }
    return ports;
}

}  // namespace wiregap

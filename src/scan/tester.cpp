#include "scan/tester.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "job/repeats.hpp"
#include "job/stalls.hpp"
#include "plan/pinning.hpp"
#include "plan/planner.hpp"
#include "plan/refusals.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// 0.27 s, and a NIC may take four times as long.
constexpr unsigned reach_qp_timeout = 16;
// A link that moves less than this counts as broken.
constexpr ByteRate slowest_link{100e3};
constexpr double busy_core = 0.75;

// One pair while it is measured. Its plan numbers the two ranks 0 and 1.
struct ActivePair {
    Cluster cluster;
    std::array<unsigned, 2> ranks;
    PairTest test;
    Plan plan{};
    std::uint64_t operations = 0;  // of its next run; with none it waits
    std::array<Answer, 2> answers{};
    Sample sample{};
    Distribution times{};
    std::vector<double> loads{};
    std::vector<Sample> samples{};  // since it connected

    bool is_active() const { return !test.failure && operations != 0; }
};

// The pace of the last sample, unless it stalled: a stall must not shorten the samples after it.
Sample pace_of(const ActivePair& active) {
    const std::size_t count = active.samples.size();
    if (count < 2 || stalls_in(active.sample, active.samples[count - 2], active.plan, {}).empty())
        return active.sample;
    Sample slowed = active.samples[count - 2];
    // The one before may have been short enough to pass in a shaper's burst.
    slowed.wall = std::max(slowed.wall, active.sample.wall / 16 * (slowed.bytes / active.sample.bytes));
    return slowed;
}

// Translates the plan's ranks 0 and 1 into the job's.
void add_stalls(ActivePair& active, std::vector<Stall> stalls) {
    for (Stall& stall : stalls) {
        stall.ranks.assign(active.ranks.begin(), active.ranks.end());
        if (stall.off_core_rank) stall.off_core_rank = active.ranks.at(*stall.off_core_rank);
        active.test.stalls.push_back(std::move(stall));
    }
}

// Takes the stalls out of the samples since it connected, the last `timed` of which are its rates.
void take_samples(ActivePair& active, std::size_t timed, Seconds round_trip) {
    const auto last = std::span(active.samples).last(std::max(timed, 1UL));
    const Sample usual = std::ranges::max(timed == 0 ? std::span(active.samples) : last, {}, &Sample::rate);
    for (const Sample& sample : active.samples) {
        const StallTally tally{stalls_in(sample, usual, active.plan, round_trip)};
        const Seconds moving = sample.wall - tally.lost();
        active.test.moving += moving;
        if (timed != 0 && &sample >= last.data())
            active.test.rates.push_back((sample.bytes / moving).bytes_per_s);
        add_stalls(active, tally.stalls);
    }
}

// A transport's messages name only ranks 0 and 1.
std::string with_real_ranks(std::string words, const ActivePair& active) {
    for (const unsigned plan_rank : {0U, 1U})
        RE2::GlobalReplace(&words, fmt::format(R"(rank {}\b)", plan_rank),
                           fmt::format("rank#{}", active.ranks.at(plan_rank)));
    RE2::GlobalReplace(&words, "rank#", "rank ");
    return words;
}

class RankPairTester final : public PairTester {
public:
    RankPairTester(const ScanRanks& job, Request request, const Record& record, Clock::time_point began)
        : job_(job),
          request_(std::move(request)),
          cluster_(record.cluster),
          scan_(record.scan.value()),
          began_(began),
          paces_(scan_.ports.size()) {
        request_.transport = cluster_.library.value_or(cluster_.transport);
    }

    std::vector<PairTest> measure(const PairSet& pairs, bool both_ways, Seconds slice) override {
        active_pairs_.clear();
        for (const Edge pair : pairs) active_pairs_.push_back(active_pair_of(pair));
        session_ = 0;
        const Seconds round_trip = time_round_trips(slice);
        slice = std::max(slice, std::min(round_trip * round_trips_in_a_repeat, Seconds{0.25}));
        if (!std::exchange(has_measured_, true)) refuse_too_large_a_size();
        std::vector<PairTest> tests(pairs.size() * (both_ways ? 2 : 1));
        std::ranges::transform(active_pairs_, tests.begin(), &ActivePair::test);
        for (std::size_t i = pairs.size(); i < tests.size(); ++i) {
            tests[i] = tests[i - pairs.size()];
            std::swap(tests[i].ports.from, tests[i].ports.to);
            tests[i].stalls.clear();
        }
        for (unsigned sender = 0; sender < (both_ways ? 2U : 1U); ++sender) {
            const auto own = std::span(tests).subspan(sender * pairs.size());
            // A failed connection may still be retrying, into the memory that the next will check.
            close([](const ActivePair& active) { return active.test.failure.has_value(); });
            for (std::size_t i = 0; i < active_pairs_.size(); ++i) active_pairs_[i].test = own[i];
            time_streams({sender, 1 - sender}, slice, round_trip);
            std::ranges::transform(active_pairs_, own.begin(), &ActivePair::test);
        }
        close([](const ActivePair& /*active*/) { return true; });
        return tests;
    }

    std::map<unsigned, std::string> losses() override { return job_.losses(); }
    Seconds elapsed() const override { return job_.now() - began_; }

    ActivePair active_pair_of(Edge pair) const {
        return {cluster_of_ports(cluster_, scan_, {pair.from, pair.to}),
                {scan_.ports[pair.from].rank, scan_.ports[pair.to].rank},
                {pair}};
    }

    // On a software link, ranks sleep between events, so that their load tells whether it was the
    // limit.
    Plan stream_of(const ActivePair& active, Edge direction, Bytes size) const {
        Request request = as_placed(request_, active.cluster);
        request.pairs = {direction};
        const Path path = path_of(active.cluster, active.cluster.devices(), direction);
        if (path.software && path.leaves_device && transport_of(request.transport.value()).has_events)
            request.completion = request.completion.value_or(Completion::event);
        Plan plan = plan_for(request, active.cluster, active.cluster.devices(), size);
        // A rank tests all its host's ports, and those on the other socket must not look slow for that.
        if (!request.pin && poor_binding(plan, active.cluster)) plan.settings.pin = Pin::all;
        return plan;
    }

private:
    bool has_queue_pairs() const { return transport_of(request_.transport.value()).has_queue_pairs; }

    Seconds least_timeout() const {
        return has_queue_pairs() && !active_pairs_.empty()
                   ? std::max(reach_timeout, 4 * retry_time(active_pairs_[0].plan.settings))
                   : reach_timeout;
    }

    // Gives an order to both ranks of each active pair.
    void tell(OrderKind kind, auto fill) {
        Orders orders;
        std::vector<ActivePair*> told;
        for (ActivePair& active : active_pairs_) {
            if (!active.is_active()) continue;
            told.push_back(&active);
            for (const unsigned plan_rank : {0U, 1U}) {
                Order order{.kind = kind,
                            .may_fail = true,
                            .timeout = timeout_,
                            .plan_rank = plan_rank,
                            .session = session_};
                fill(order, active, plan_rank);
                orders.emplace_back(active.ranks.at(plan_rank), std::move(order));
            }
        }
        std::vector<Answer> answers = job_.ask(std::move(orders));
        for (std::size_t i = 0; i < answers.size(); ++i) {
            ActivePair& active = *told[i / 2];
            const Answer& answer = active.answers.at(i % 2) = std::move(answers[i]);
            if (active.test.failure || (!answer.error && !answer.wrong_data)) continue;
            active.test.wrong_data = !answer.error;
            active.test.failure =
                fmt::format("rank {}, {}: {}", active.ranks.at(i % 2),
                            kind <= OrderKind::connect ? "while connecting" : "in " + describe(active.plan),
                            with_real_ranks(answer.error.value_or(answer.wrong_data.value_or("")), active));
            active.test.rates.clear();
        }
    }

    void close(auto is_done) {
        for (const OrderKind kind : {OrderKind::disconnect, OrderKind::close}) {
            if (kind == OrderKind::disconnect && !request_.wants_gpu()) continue;
            Orders orders;
            for (const ActivePair& active : active_pairs_)
                for (const unsigned rank : active.ranks)
                    if (is_done(active)) orders.emplace_back(rank, Order{.kind = kind, .may_fail = true});
            job_.ask(std::move(orders));
        }
    }

    void connect() {
        ++session_;
        for (ActivePair& active : active_pairs_) active.samples.clear();
        tell(OrderKind::open, [](Order& order, const ActivePair& active, unsigned plan_rank) {
            order.plan = active.plan;
            order.cpus = cpus_for(active.plan, active.cluster).at(plan_rank);
        });
        tell(OrderKind::connect, [](Order& order, const ActivePair& active, unsigned plan_rank) {
            std::array opened = active.answers;
            order.addresses = sort_addresses(opened, active.plan.settings.threads).at(plan_rank);
        });
    }

    void run() {
        std::map<std::string, unsigned> threads;
        const Clock::time_point told = job_.now();
        ++epoch_;
        tell(OrderKind::prepare, [&](Order& order, const ActivePair& active, unsigned plan_rank) {
            order.operations = active.operations;
            order.epoch = epoch_;
            threads[active.cluster.host_of(plan_rank).machine] += active.plan.settings.threads;
        });
        // Those that post start together, by when all should have heard.
        const Seconds delay = (job_.now() - told) + Seconds{0.001};
        std::vector<ActivePair*> running;
        for_active([&](ActivePair& active) { running.push_back(&active); });
        tell(OrderKind::run, [&](Order& order, const ActivePair& active, unsigned plan_rank) {
            const Host& host = active.cluster.host_of(plan_rank);
            order.is_crowded = threads[host.machine] > host.cores;
            if (leads(active.plan, plan_rank)) order.start = active.answers.at(plan_rank).heard + delay;
        });
        for (ActivePair* active : running) note_outage(*active);
        for_active([](ActivePair& active) {
            const Answer& poster = active.answers.at(active.plan.pairs[0].from);
            active.sample = {active.operations, poster.end - poster.start,
                             logical_bytes(active.plan, active.operations)};
            active.times = poster.timings.seconds;
            active.loads.push_back(std::max(active.answers[0].cpu_load, active.answers[1].cpu_load));
            for (const unsigned plan_rank : {0U, 1U})
                take_pauses(active.sample, plan_rank, active.answers.at(plan_rank));
        });
        tell(OrderKind::check, [](auto&&... /*nothing to fill in*/) {});
        for_active([&](ActivePair& active) {
            for (const unsigned plan_rank : {0U, 1U}) {
                take_pauses(active.sample, plan_rank, active.answers.at(plan_rank));
                for (LinkDowns port : link_downs_in(active.answers.at(plan_rank), active.plan, plan_rank)) {
                    port.rank = active.ranks.at(plan_rank);
                    merge(active.test.link_downs, {port});
                }
            }
            // A library may connect in its first operation.
            if (active.samples.empty() && cluster_.library) active.sample.pauses.clear();
            active.samples.push_back(active.sample);
        });
    }

    // A pair that gave up waiting has stalled for that long, if it works again later.
    void note_outage(ActivePair& active) const {
        const Seconds waited = std::max(active.answers[0].took, active.answers[1].took);
        if (!active.test.failure || waited < reach_timeout) return;
        const unsigned plan_rank = active.answers[0].off_core > active.answers[1].off_core ? 0 : 1;
        const bool is_the_hosts = active.answers.at(plan_rank).off_core >= waited / 2;
        add_stalls(active, {{waited, {}, is_the_hosts ? std::optional(plan_rank) : std::nullopt}});
    }

    // A sample holds at least one message, however long that takes. So estimate it from a smaller one first.
    void refuse_too_large_a_size() {
        constexpr Bytes trial_size = 4_MiB;
        if (scan_.size <= trial_size * 4) return;
        const std::vector<ActivePair> before = active_pairs_;
        for (ActivePair& active : active_pairs_) {
            active.plan = stream_of(active, {0, 1}, trial_size);
            active.operations = 1;
        }
        timeout_ = trial_size / slowest_link;
        connect();
        const Seconds began = elapsed();
        run();
        const Seconds round = (elapsed() - began) * (scan_.size / trial_size) * (2 * (samples_of_a_test + 1));
        active_pairs_ = before;
        if (elapsed() + round > request_.budget)
            throw UsageError(
                fmt::format("one round with messages of {} would take about {}, and the budget is {}; "
                            "give a smaller --size or a larger --budget",
                            text(scan_.size), text(round), text(request_.budget)));
    }

    void for_active(auto act) {
        for (ActivePair& active : active_pairs_)
            if (active.is_active()) act(active);
    }

    // Returns the median, over the pairs, of each pair's fastest round trip.
    Seconds time_round_trips(Seconds slice) {
        Request request = request_on_the_path_of(request_, {{0, 1}});
        request.workload = Workload::pingpong;
        request.transport = request_.transport;
        request.pin = request_.pin;
        if (has_queue_pairs()) request.qp_timeout = request_.qp_timeout.value_or(reach_qp_timeout);
        for (ActivePair& active : active_pairs_) {
            active.plan =
                plan_for(request, active.cluster, active.cluster.devices(), default_size(Workload::pingpong));
            active.operations = 2;
        }
        timeout_ = least_timeout();
        connect();
        run();
        // Two ranks of one machine wake on one core, and need a few milliseconds to drift apart.
        for (unsigned pass = 0; pass < 2; ++pass) {
            for_active([&](ActivePair& active) {
                active.operations = std::max(operations_in(slice / 8, active.sample), 5UL);
            });
            run();
        }
        std::vector<double> least;
        for_active([&](ActivePair& active) {
            const auto at = [&](double share) { return Seconds{active.times.quantile(share)}; };
            active.test.latency = Latency{at(0), at(0.5), at(0.99), at(1)};
            least.push_back(2 * active.times.min);
            take_samples(active, 0, Seconds{least.back()});
        });
        return Seconds{least.empty() ? 0 : median(least)};
    }

    // A pair may be far slower than its ports were with others, so it starts with a small part of a sample.
    void warm_up(Seconds slice) {
        for_active([&](ActivePair& active) {
            const ByteRate known =
                std::min(paces_[active.test.ports.from].first, paces_[active.test.ports.to].second);
            active.operations = std::max((known * (slice / 8)).count / scan_.size.count, 1UL);
        });
        while (std::ranges::any_of(active_pairs_, &ActivePair::is_active)) {
            run();
            for_active([&](ActivePair& active) {
                const std::uint64_t fitting = operations_in(slice / 8, active.sample);
                active.operations =
                    fitting < 2 * active.operations ? 0 : std::min(fitting, 8 * active.operations);
            });
        }
    }

    void time_streams(Edge direction, Seconds slice, Seconds round_trip) {
        for (ActivePair& active : active_pairs_) {
            active.plan = stream_of(active, direction, scan_.size);
            active.test.ceiling = ceiling_of(active.cluster, active.plan, traffic_of(active.plan));
            active.operations = 1;
        }
        timeout_ = std::max({least_timeout(), 8 * slice, scan_.size / slowest_link});
        connect();
        warm_up(slice);
        for (unsigned sample = 0; sample < samples_of_a_test; ++sample) {
            for (ActivePair& active : active_pairs_) {
                if (sample == 0) active.loads.clear();
                active.operations = active.test.failure ? 0 : operations_in(slice, pace_of(active));
            }
            run();
            for_active([](ActivePair& active) {
                active.loads.back() =
                    std::max({active.loads.back(), active.answers[0].cpu_load, active.answers[1].cpu_load});
            });
        }
        for_active([&](ActivePair& active) {
            PairTest& test = active.test;
            take_samples(active, samples_of_a_test, round_trip);
            paces_[test.ports.from].first = paces_[test.ports.to].second = test.rate().value_or(ByteRate{});
            // A poller is always busy, so without a rating nothing shows that its link was the limit.
            const Path path = path_of(active.cluster, active.plan.devices, direction);
            test.bound_by_cpu = path.software && (active.plan.settings.completion == Completion::event
                                                      ? median(active.loads) > busy_core
                                                      : !cluster_.link_rate);
        });
    }

    const ScanRanks& job_;
    Request request_;
    const Cluster& cluster_;
    const Scan& scan_;
    Clock::time_point began_;
    std::vector<std::pair<ByteRate, ByteRate>> paces_;  // each port's last, sending and receiving
    std::vector<ActivePair> active_pairs_;
    Seconds timeout_{};
    std::size_t session_ = 0;
    std::uint64_t epoch_ = 0;
    bool has_measured_ = false;
};

}  // namespace

std::unique_ptr<PairTester> pair_tester_on(const ScanRanks& job, const Request& request, Record& record,
                                           Clock::time_point began) {
    auto tester = std::make_unique<RankPairTester>(job, request, record, began);
    if (Scan& scan = record.scan.value(); scan.ports.size() > 1) {
        const ActivePair active = tester->active_pair_of({0, static_cast<unsigned>(scan.ports.size() - 1)});
        const Plan plan = tester->stream_of(active, {0, 1}, scan.size);
        check_memory(plan, active.cluster);
        scan.settings = plan.settings;
    }
    return tester;
}

}  // namespace wiregap

#include "scan/meter.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>

#include "run/pinning.hpp"
#include "run/planner.hpp"
#include "run/refusals.hpp"
#include "run/repeats.hpp"
#include "run/stalls.hpp"
#include "transport/transports.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// 0.27 s, and a NIC may take four times as long.
constexpr unsigned reach_qp_timeout = 16;
// A link that moves less than this counts as broken.
constexpr ByteRate slowest_link{100e3};
constexpr double busy_core = 0.75;

// One pair's part in a meeting. Its plan has two ranks, which sit in seats 0 and 1.
struct Duet {
    Cluster cluster;
    std::array<unsigned, 2> ranks;
    Crossing crossing;
    Plan plan{};
    std::uint64_t operations = 0;  // of its next run; with none it waits
    std::array<Answer, 2> answers{};
    Sample sample{};
    Distribution times{};
    std::vector<double> loads{};
    std::vector<Sample> samples{};  // since it connected

    bool is_active() const { return !crossing.failure && operations != 0; }
};

// That of the last sample, unless it stalled: a stall must not shorten the samples after it.
Sample pace_of(const Duet& duet) {
    const std::size_t count = duet.samples.size();
    if (count < 2 || stalls_in(duet.sample, duet.samples[count - 2], duet.plan, {}).empty())
        return duet.sample;
    Sample slowed = duet.samples[count - 2];
    // The one before may have been short enough to pass in a shaper's burst.
    slowed.wall = std::max(slowed.wall, duet.sample.wall / 16 * (slowed.bytes / duet.sample.bytes));
    return slowed;
}

// Its ranks are seats, and the record's are the job's.
void add_stalls(Duet& duet, std::vector<Stall> stalls) {
    for (Stall& stall : stalls) {
        stall.ranks.assign(duet.ranks.begin(), duet.ranks.end());
        if (stall.off_core_rank) stall.off_core_rank = duet.ranks.at(*stall.off_core_rank);
        duet.crossing.stalls.push_back(std::move(stall));
    }
}

// Takes the stalls out of the samples since it connected, the last `timed` of which are its rates.
void take_samples(Duet& duet, std::size_t timed, Seconds round_trip) {
    const auto last = std::span(duet.samples).last(std::max(timed, 1UL));
    const Sample usual = std::ranges::max(timed == 0 ? std::span(duet.samples) : last, {}, &Sample::rate);
    for (const Sample& sample : duet.samples) {
        const StallTally tally{stalls_in(sample, usual, duet.plan, round_trip)};
        const Seconds moving = sample.wall - tally.lost();
        duet.crossing.moving += moving;
        if (timed != 0 && &sample >= last.data())
            duet.crossing.rates.push_back((sample.bytes / moving).bytes_per_s);
        add_stalls(duet, tally.stalls);
    }
}

// A transport knows only the seats.
std::string with_real_ranks(std::string words, const Duet& duet) {
    for (const unsigned seat : {0U, 1U})
        RE2::GlobalReplace(&words, fmt::format(R"(rank {}\b)", seat),
                           fmt::format("rank#{}", duet.ranks.at(seat)));
    RE2::GlobalReplace(&words, "rank#", "rank ");
    return words;
}

class RankMeter final : public Meter {
public:
    RankMeter(const Roll& roll, Request request, const Record& record, Clock::time_point began)
        : roll_(roll),
          request_(std::move(request)),
          cluster_(record.cluster),
          scan_(record.scan.value()),
          began_(began),
          paces_(scan_.ports.size()) {
        request_.transport = cluster_.library.value_or(cluster_.transport);
    }

    std::vector<Crossing> meet(const Turn& pairs, bool both_ways, Seconds slice) override {
        duets_.clear();
        for (const Edge pair : pairs) duets_.push_back(duet_of(pair));
        session_ = 0;
        const Seconds round_trip = time_round_trips(slice);
        slice = std::max(slice, std::min(round_trip * round_trips_in_a_repeat, Seconds{0.25}));
        if (!std::exchange(has_met_, true)) refuse_too_large_a_size();
        std::vector<Crossing> crossings(pairs.size() * (both_ways ? 2 : 1));
        std::ranges::transform(duets_, crossings.begin(), &Duet::crossing);
        for (std::size_t i = pairs.size(); i < crossings.size(); ++i) {
            crossings[i] = crossings[i - pairs.size()];
            std::swap(crossings[i].ports.from, crossings[i].ports.to);
            crossings[i].stalls.clear();
        }
        for (unsigned sender = 0; sender < (both_ways ? 2U : 1U); ++sender) {
            const auto own = std::span(crossings).subspan(sender * pairs.size());
            // A failed connection may still be retrying, into the memory that the next will check.
            close([](const Duet& duet) { return duet.crossing.failure.has_value(); });
            for (std::size_t i = 0; i < duets_.size(); ++i) duets_[i].crossing = own[i];
            time_streams({sender, 1 - sender}, slice, round_trip);
            std::ranges::transform(duets_, own.begin(), &Duet::crossing);
        }
        close([](const Duet& /*duet*/) { return true; });
        return crossings;
    }

    std::map<unsigned, std::string> losses() override { return roll_.losses(); }
    Seconds elapsed() const override { return Clock::now() - began_; }

    Duet duet_of(Edge pair) const {
        Duet duet{{cluster_.transport,
                   {},
                   {},
                   cluster_.link_rate,
                   cluster_.library,
                   cluster_.traffic_class,
                   cluster_.library_strays},
                  {scan_.ports[pair.from].rank, scan_.ports[pair.to].rank},
                  {pair}};
        for (const unsigned port : {pair.from, pair.to}) {
            Rank rank = cluster_.ranks[scan_.ports[port].rank];
            if (port == pair.from || rank.host != cluster_.ranks[duet.ranks[0]].host)
                duet.cluster.hosts.push_back(cluster_.hosts[rank.host]);
            rank.node = rank.host = static_cast<unsigned>(duet.cluster.hosts.size() - 1);
            rank.device = scan_.ports[port].device;
            duet.cluster.ranks.push_back(std::move(rank));
        }
        return duet;
    }

    // On a software link, ranks sleep between events, so that their load tells whether it was the
    // limit.
    Plan stream_of(const Duet& duet, Edge seats, Bytes size) const {
        Request request = request_;
        request.pairs = {seats};
        const Path path = path_of(duet.cluster, duet.cluster.devices(), seats);
        if (path.software && path.leaves_device && find_transport(request.transport.value()).has_events)
            request.completion = request.completion.value_or(Completion::event);
        return plan_for(request, duet.cluster, duet.cluster.devices(), size);
    }

private:
    bool has_queue_pairs() const { return find_transport(request_.transport.value()).has_queue_pairs; }

    Seconds least_patience() const {
        return has_queue_pairs() && !duets_.empty()
                   ? std::max(reach_patience, 4 * retry_time(duets_[0].plan.settings))
                   : reach_patience;
    }

    // Gives an order to both ranks of each active pair.
    void tell(Verb verb, auto fill) {
        Orders orders;
        std::vector<Duet*> told;
        for (Duet& duet : duets_) {
            if (!duet.is_active()) continue;
            Order order{.verb = verb, .tentative = true, .patience = patience_, .session = session_};
            fill(order, duet);
            told.push_back(&duet);
            for (const unsigned seat : {0U, 1U}) {
                order.seat = seat;
                orders.emplace_back(duet.ranks.at(seat), order);
            }
        }
        std::vector<Answer> answers = roll_.ask(std::move(orders));
        for (std::size_t i = 0; i < answers.size(); ++i) {
            Duet& duet = *told[i / 2];
            const Answer& answer = duet.answers.at(i % 2) = std::move(answers[i]);
            if (duet.crossing.failure || (!answer.error && !answer.wrong_data)) continue;
            duet.crossing.wrong_data = !answer.error;
            duet.crossing.failure =
                fmt::format("rank {}, {}: {}", duet.ranks.at(i % 2),
                            verb <= Verb::connect ? "while connecting" : "in " + describe(duet.plan),
                            with_real_ranks(answer.error.value_or(answer.wrong_data.value_or("")), duet));
            duet.crossing.rates.clear();
        }
    }

    void close(auto is_done) {
        Orders orders;
        for (const Duet& duet : duets_)
            for (const unsigned rank : duet.ranks)
                if (is_done(duet)) orders.emplace_back(rank, Order{.verb = Verb::close, .tentative = true});
        roll_.ask(std::move(orders));
    }

    void connect() {
        ++session_;
        for (Duet& duet : duets_) duet.samples.clear();
        tell(Verb::open, [](Order& order, const Duet& duet) {
            order.plan = duet.plan;
            order.cpus = cpus_for(duet.plan, duet.cluster);
        });
        tell(Verb::connect, [](Order& order, const Duet& duet) {
            for (std::size_t thread = 0; thread < duet.plan.settings.threads; ++thread)
                order.addresses.push_back(
                    {duet.answers[0].addresses.at(thread), duet.answers[1].addresses.at(thread)});
        });
    }

    void run() {
        std::map<std::string, unsigned> threads;
        const Clock::time_point told = Clock::now();
        ++epoch_;
        tell(Verb::prepare, [&](Order& order, const Duet& duet) {
            order.operations = duet.operations;
            order.epoch = epoch_;
            for (const unsigned seat : {0U, 1U})
                threads[duet.cluster.host_of(seat).machine] += duet.plan.settings.threads;
        });
        // Those that post start together, by when all should have heard.
        const Seconds delay = (Clock::now() - told) + Seconds{0.001};
        std::vector<Duet*> running;
        for_active([&](Duet& duet) { running.push_back(&duet); });
        tell(Verb::run, [&](Order& order, const Duet& duet) {
            for (const unsigned seat : {0U, 1U}) {
                const Host& host = duet.cluster.host_of(seat);
                if (threads[host.machine] > host.cores) order.crowded.push_back(seat);
                order.starts.push_back(leads(duet.plan, seat) ? duet.answers.at(seat).heard + delay
                                                              : Seconds{});
            }
        });
        for (Duet* duet : running) note_outage(*duet);
        tell(Verb::check, [](Order& /*order*/, Duet& duet) {
            const Answer& poster = duet.answers.at(duet.plan.pairs[0].from);
            duet.sample = {duet.operations, poster.end - poster.start,
                           logical_bytes(duet.plan, duet.operations)};
            duet.times = poster.timings.seconds;
            duet.loads.push_back(std::max(duet.answers[0].cpu_load, duet.answers[1].cpu_load));
            for (const unsigned seat : {0U, 1U}) take_pauses(duet.sample, seat, duet.answers.at(seat));
        });
        for_active([&](Duet& duet) {
            for (const unsigned seat : {0U, 1U}) {
                take_pauses(duet.sample, seat, duet.answers.at(seat));
                for (LinkDowns port : link_downs_in(duet.answers.at(seat), duet.plan, seat)) {
                    port.rank = duet.ranks.at(seat);
                    merge(duet.crossing.link_downs, {port});
                }
            }
            // A library may connect in its first operation.
            if (duet.samples.empty() && cluster_.library) duet.sample.pauses.clear();
            duet.samples.push_back(duet.sample);
        });
    }

    // A pair that gave up waiting has stalled for that long, if it works again later.
    void note_outage(Duet& duet) const {
        const Seconds waited = std::max(duet.answers[0].took, duet.answers[1].took);
        if (!duet.crossing.failure || waited < reach_patience) return;
        const unsigned seat = duet.answers[0].off_core > duet.answers[1].off_core ? 0 : 1;
        const bool is_the_hosts = duet.answers.at(seat).off_core >= waited / 2;
        add_stalls(duet, {{waited, {}, is_the_hosts ? std::optional(seat) : std::nullopt}});
    }

    // A sample holds at least one message, however long that takes. Small ones show how long it would.
    void refuse_too_large_a_size() {
        constexpr Bytes trial_size = 4_MiB;
        if (scan_.size <= trial_size * 4) return;
        const std::vector<Duet> before = duets_;
        for (Duet& duet : duets_) {
            duet.plan = stream_of(duet, {0, 1}, trial_size);
            duet.operations = 1;
        }
        patience_ = trial_size / slowest_link;
        connect();
        const Seconds began = elapsed();
        run();
        const Seconds round =
            (elapsed() - began) * (scan_.size / trial_size) * (2 * (samples_of_a_crossing + 1));
        duets_ = before;
        if (elapsed() + round > request_.budget)
            throw UsageError(
                fmt::format("one round with messages of {} would take about {}, and the budget is {}; "
                            "give a smaller --size or a larger --budget",
                            text(scan_.size), text(round), text(request_.budget)));
    }

    void for_active(auto act) {
        for (Duet& duet : duets_)
            if (duet.is_active()) act(duet);
    }

    // Returns the median pair's least.
    Seconds time_round_trips(Seconds slice) {
        Request request = request_on_the_path_of(request_, {{0, 1}});
        request.workload = Workload::pingpong;
        request.transport = request_.transport;
        request.pin = request_.pin;
        if (has_queue_pairs()) request.qp_timeout = request_.qp_timeout.value_or(reach_qp_timeout);
        for (Duet& duet : duets_) {
            duet.plan =
                plan_for(request, duet.cluster, duet.cluster.devices(), default_size(Workload::pingpong));
            duet.operations = 2;
        }
        patience_ = least_patience();
        connect();
        run();
        // Two ranks of one machine wake on one core, and need a few milliseconds to drift apart.
        for (unsigned pass = 0; pass < 2; ++pass) {
            for_active(
                [&](Duet& duet) { duet.operations = std::max(operations_in(slice / 8, duet.sample), 5UL); });
            run();
        }
        std::vector<double> least;
        for_active([&](Duet& duet) {
            const auto at = [&](double share) { return Seconds{duet.times.quantile(share)}; };
            duet.crossing.latency = Latency{at(0), at(0.5), at(0.99), at(1)};
            least.push_back(2 * duet.times.min);
            take_samples(duet, 0, Seconds{least.back()});
        });
        return Seconds{least.empty() ? 0 : median(least)};
    }

    // A pair may be far slower than its ports were with others, so it starts with a small part of a sample.
    void warm_up(Seconds slice) {
        for_active([&](Duet& duet) {
            const ByteRate known =
                std::min(paces_[duet.crossing.ports.from].first, paces_[duet.crossing.ports.to].second);
            duet.operations = std::max((known * (slice / 8)).count / scan_.size.count, 1UL);
        });
        while (std::ranges::any_of(duets_, &Duet::is_active)) {
            run();
            for_active([&](Duet& duet) {
                const std::uint64_t fitting = operations_in(slice / 8, duet.sample);
                duet.operations = fitting < 2 * duet.operations ? 0 : std::min(fitting, 8 * duet.operations);
            });
        }
    }

    void time_streams(Edge seats, Seconds slice, Seconds round_trip) {
        for (Duet& duet : duets_) {
            duet.plan = stream_of(duet, seats, scan_.size);
            duet.crossing.ceiling = ceiling_of(duet.cluster, duet.plan, traffic_of(duet.plan));
            duet.operations = 1;
        }
        patience_ = std::max({least_patience(), 8 * slice, scan_.size / slowest_link});
        connect();
        warm_up(slice);
        for (unsigned sample = 0; sample < samples_of_a_crossing; ++sample) {
            for (Duet& duet : duets_) {
                if (sample == 0) duet.loads.clear();
                duet.operations = duet.crossing.failure ? 0 : operations_in(slice, pace_of(duet));
            }
            run();
            for_active([](Duet& duet) {
                duet.loads.back() =
                    std::max({duet.loads.back(), duet.answers[0].cpu_load, duet.answers[1].cpu_load});
            });
        }
        for_active([&](Duet& duet) {
            Crossing& crossing = duet.crossing;
            take_samples(duet, samples_of_a_crossing, round_trip);
            paces_[crossing.ports.from].first = paces_[crossing.ports.to].second =
                crossing.rate().value_or(ByteRate{});
            // A poller is always busy, so without a rating nothing shows that its link was the limit.
            const Path path = path_of(duet.cluster, duet.plan.devices, seats);
            crossing.bound_by_cpu = path.software && (duet.plan.settings.completion == Completion::event
                                                          ? median(duet.loads) > busy_core
                                                          : !cluster_.link_rate);
        });
    }

    const Roll& roll_;
    Request request_;
    const Cluster& cluster_;
    const Scan& scan_;
    Clock::time_point began_;
    std::vector<std::pair<ByteRate, ByteRate>> paces_;  // each port's last, sending and receiving
    std::vector<Duet> duets_;
    Seconds patience_{};
    std::size_t session_ = 0;
    std::uint64_t epoch_ = 0;
    bool has_met_ = false;
};

}  // namespace

std::unique_ptr<Meter> meter_on(const Roll& roll, const Request& request, Record& record,
                                Clock::time_point began) {
    auto meter = std::make_unique<RankMeter>(roll, request, record, began);
    if (Scan& scan = record.scan.value(); scan.ports.size() > 1) {
        const Duet duet = meter->duet_of({0, static_cast<unsigned>(scan.ports.size() - 1)});
        const Plan plan = meter->stream_of(duet, {0, 1}, scan.size);
        check_memory(plan, duet.cluster);
        scan.settings = plan.settings;
    }
    return meter;
}

}  // namespace wiregap

#include "diagnosis/sustained.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/loss.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rules/stalls.hpp"
#include "job/stalls.hpp"
#include "plan/pinning.hpp"

namespace wiregap {
namespace {

// An idle host's own daemons and interrupts take a few percent of a core.
constexpr double contended_core = 0.25;
constexpr const char* slow_repeats = "slow repeats";

Measurement with_repeats(const Measurement& measurement, const std::vector<Repeat>& repeats) {
    Measurement other = measurement;
    other.samples.clear();
    other.pair_times.clear();
    other.rank_times.clear();
    other.cpu_loads.clear();
    other.stalls.clear();
    other.timings = {};
    for (const Repeat& repeat : repeats) other.add(repeat);
    return other;
}

// A stalled repeat is left out whole, since its counters and its load are those of the stall.
std::vector<Repeat> steady_repeats(const Measurement& measurement, const std::vector<Repeat>& repeats) {
    std::vector<Repeat> steady, shortened;
    for (std::size_t index = 0; index < repeats.size(); ++index) {
        const Seconds lost = lost_in(measurement.stalls, index);
        (lost == Seconds{} ? steady : shortened).emplace_back(repeats[index]).sample.wall -= lost;
    }
    return steady.empty() ? shortened : steady;
}

void append(Diagnosis& diagnosis, Step step, Interval interval) {
    if (!diagnosis.reference) return;
    const ByteRate above = diagnosis.steps.empty() ? *diagnosis.reference : diagnosis.steps.back().rate;
    step.rate = above / step.factor;
    if (diagnosis.achieved) diagnosis.achieved = step.rate;
    step.basis = Basis::measured;
    step.interval = interval;
    if (step.factor > 1.005)
        step.evidence += fmt::format(" The median repeat gives {}, and a job would get {}.",
                                     diagnosis.figure(above), diagnosis.figure(step.rate));
    diagnosis.steps.push_back(std::move(step));
}

// Whether they came only with choices of the user's that are slow anyway, as with a short retry timer.
bool follow_a_choice(const Diagnosis& diagnosis, const Record& record) {
    const auto choice = std::ranges::find_if(diagnosis.steps, [](const Step& step) {
        return counts(step) && (step.layer == Layer::usage || step.layer == Layer::library) &&
               step.cause != "too-few-streams";
    });
    if (choice == diagnosis.steps.end()) return false;
    return std::ranges::all_of(record.measurements, [&](const Measurement& m) {
        return m.link_downs.empty() &&
               (m.stalls.empty() ||
                std::ranges::count(choice, diagnosis.steps.end(), m.command, &Step::command) != 0);
    });
}

std::string uneven_words(const Measurement& m) {
    const Sample slowest = std::ranges::min(m.samples, {}, &Sample::rate);
    return fmt::format("Some repeats were far slower than the others: one took {} where {} is usual.",
                       text(slowest.wall), text(slowest.bytes / m.rate()));
}

struct Doubt {
    std::string summary, remedy{};
};

// Ranks that have a core each and still wait for it share it with something else.
std::optional<Doubt> doubt_about_cores(const Record& record) {
    if (std::ranges::any_of(record.measurements,
                            [](const Measurement& m) { return m.ceiling && !is_in_times(m.plan.workload); }))
        return std::nullopt;
    for (const Measurement& m : record.measurements) {
        if (m.samples.empty() || m.plan.library || m.plan.transport == record.cluster.library ||
            m.off_core_share() < contended_core || !crowded_ranks(m.plan, record.cluster).empty())
            continue;
        return Doubt{
            fmt::format("The CPU may have set the rate, which can hide a fault: {} waited for its core "
                        "for {:.0f}% of the time, and the path has no ceiling to hold the rate to.",
                        describe_rank(record.cluster, m.samples.back().off_core_rank),
                        100 * m.off_core_share()),
            idle_cores_remedy};
    }
    return std::nullopt;
}

std::optional<Doubt> doubt_about(const Diagnosis& diagnosis, const Record& record) {
    if (const RunStalls stalls = stalls_of(record);
        stalls.of_path.is_costly() || stalls.of_path.is_proven() || !stalls.link_downs.empty())
        return Doubt{path_stalls_step(record.cluster, stalls).evidence};
    if (const Measurement* m = uneven_workload(diagnosis, record))
        return Doubt{fmt::format("{} The median is {}, but {} {}.", uneven_words(*m),
                                 diagnosis.figure(m->rate()),
                                 diagnosis.is_in_times() ? "the mean is" : "all bytes over all time are",
                                 diagnosis.figure(m->total().rate()))};
    Seconds traffic{};
    for (const Measurement& m : record.measurements)
        if (m.plan.workload != Workload::sum) traffic += m.total().wall;
    if (diagnosis.verdict != Verdict::healthy) return std::nullopt;
    if (traffic < least_traffic)
        return Doubt{
            fmt::format("No loss was seen, but only {} of traffic was timed. A link that stalls now and "
                        "then needs {} to show it.",
                        text(traffic), text(least_traffic))};
    return doubt_about_cores(record);
}

}  // namespace

Measurement without_stalls(const Measurement& measurement, const std::vector<Repeat>& repeats) {
    return measurement.stalls.empty() ? measurement
                                      : with_repeats(measurement, steady_repeats(measurement, repeats));
}

bool loses_steadily(const Measurement& measurement, const std::vector<Repeat>& repeats,
                    const Cluster& cluster) {
    if (repeats.empty() || !measurement.link_downs.empty()) return false;
    // A cut link loses packets only in the repeats that it stops for long. One lost packet costs next to
    // nothing, or on RDMA, which sends all that followed it again, up to the time of a full queue.
    const Plan& plan = measurement.plan;
    const Sample fastest = std::ranges::max(measurement.samples, {}, &Sample::rate);
    const bool goes_back = is_rdma(cluster.port(0, plan.devices[0]).port->framing);
    const Seconds recovery = std::max(
        Seconds{0.1}, goes_back ? fastest.wall * plan.settings.depth / real(fastest.operations) : Seconds{});
    std::vector<Repeat> quiet;
    for (std::size_t index = 0; index < repeats.size(); ++index)
        if (std::ranges::none_of(measurement.stalls, [&](const Stall& stall) {
                return stall.sample == index && stall.lost > recovery;
            }))
            quiet.push_back(repeats[index]);
    if (quiet.empty()) quiet = repeats;
    const auto loss_of = [&](const std::vector<Repeat>& some) {
        return loss_in(with_repeats(measurement, some), cluster).value_or(Loss{});
    };
    const auto losing =
        std::ranges::count_if(quiet, [&](const Repeat& one) { return loss_of({one}).lost > 0U; });
    const Loss loss = loss_of(quiet);
    return losing != 0 && 3 * losing >= std::ssize(quiet) && loss.lost.value_or(0) * 1000 >= loss.packets;
}

void add_stall_steps(Diagnosis& diagnosis, const Record& record) {
    const RunStalls stalls = stalls_of(record);
    const bool is_unexplained = !stalls.crosses_a_link && stalls.of_path.factor() > counting_factor;
    if ((stalls.accuses_path() || is_unexplained) && !follow_a_choice(diagnosis, record)) {
        Step step = path_stalls_step(record.cluster, stalls);
        const double factor = step.factor;
        append(diagnosis, std::move(step), {factor, factor});
    }
    if (const double factor = stalls.of_host.factor(); factor > counting_factor)
        append(diagnosis, host_stalls_step(record.cluster, stalls.of_host), {factor, factor});
}

void add_slow_repeats_step(Diagnosis& diagnosis, const Measurement& workload) {
    const double factor = workload.rate() / workload.total().rate();
    if (factor <= counting_factor) return;
    // Nothing shows that they would come again, so the loss may be none.
    append(diagnosis,
           {.cause = "unexplained",
            .label = slow_repeats,
            .evidence = uneven_words(workload),
            .command = workload.command,
            .fixed_command = workload.command,
            .factor = factor},
           {1, factor});
}

void charge_stalls_to_loss(Diagnosis& diagnosis, const Record& record) {
    const StallTally stalls = stalls_of(record).of_path;
    const auto loss = std::ranges::find_if(diagnosis.steps, [](const Step& step) {
        return step.cause == "roce-loss-or-congestion" || step.cause == "tcp-retransmits";
    });
    if (loss == diagnosis.steps.end() || !stalls.is_proven()) return;
    const auto prove = [&](Step& step) {
        if (step.interval)
            step.interval->low = std::max(step.interval->low, std::min(step.factor, stalls.factor()));
    };
    prove(*loss);
    // The median repeat may have met no timeout.
    if (Step& last = diagnosis.steps.back(); !counts(*loss) && last.label == slow_repeats) {
        std::tie(last.layer, last.cause, last.ranks, last.remedy) =
            std::tie(loss->layer, loss->cause, loss->ranks, loss->remedy);
        last.evidence =
            fmt::format("The path loses packets, and then waits for its retry timer: {}.", stalls.describe());
        prove(last);
    }
}

const Measurement* uneven_workload(const Diagnosis& diagnosis, const Record& record) {
    const auto found = std::ranges::find_if(record.measurements, [&](const Measurement& m) {
        return !m.samples.empty() && diagnosis.plan.value_or(m.plan) == m.plan &&
               m.rate() / m.total().rate() > counting_factor;
    });
    return found == record.measurements.end() ? nullptr : &*found;
}

void doubt_health(Diagnosis& diagnosis, const Record& record) {
    const bool is_open = diagnosis.verdict == Verdict::inconclusive && !diagnosis.cause && diagnosis.achieved;
    const auto doubt =
        diagnosis.verdict == Verdict::healthy || is_open ? doubt_about(diagnosis, record) : std::nullopt;
    if (!doubt) return;
    diagnosis.verdict = Verdict::inconclusive;
    diagnosis.summary = doubt->summary;
    diagnosis.remedy = doubt->remedy;
}

}  // namespace wiregap

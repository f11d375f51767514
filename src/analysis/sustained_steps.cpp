#include "analysis/steps.hpp"

namespace wiregap {
namespace {

constexpr const char* slow_repeats = "slow repeats";

void append(Diagnosis& diagnosis, Step step, Interval interval) {
    if (!diagnosis.reference) return;
    const ByteRate above = diagnosis.steps.empty() ? *diagnosis.reference : diagnosis.steps.back().rate;
    step.rate = above / step.factor;
    if (diagnosis.achieved) diagnosis.achieved = step.rate;
    step.basis = Basis::measured;
    step.interval = interval;
    if (diagnosis.figure(above) != diagnosis.figure(step.rate))
        step.evidence += fmt::format(" The median repeat gives {}, and a job would get {}.",
                                     diagnosis.figure(above), diagnosis.figure(step.rate));
    diagnosis.steps.push_back(std::move(step));
}

// Whether they came only with choices of the user's that are slow anyway, as with a short retry timer.
bool follow_a_choice(const Diagnosis& diagnosis, const Record& record) {
    const auto choice = std::ranges::find_if(diagnosis.steps, [](const Step& step) {
        return counts(step) && (step.layer == Layer::usage || step.layer == Layer::library) &&
               step.cause != causes::too_few_streams.id;
    });
    if (choice == diagnosis.steps.end()) return false;
    return std::ranges::all_of(record.measurements, [&](const Measurement& m) {
        return m.link_downs.empty() &&
               (m.stalls.empty() ||
                std::ranges::count(choice, diagnosis.steps.end(), m.command, &Step::command) != 0);
    });
}

}  // namespace

std::string describe_slow_repeats(const Measurement& m) {
    const Sample slowest = std::ranges::min(m.samples, {}, &Sample::rate);
    return fmt::format("Some repeats were far slower than the others: one took {} where {} is usual.",
                       text(slowest.wall), text(slowest.bytes / m.rate()));
}

void add_stall_steps(Diagnosis& diagnosis, const Record& record) {
    const RunStalls stalls = stalls_of(record);
    const bool is_unexplained = !stalls.crosses_a_link && stalls.of_path.factor() > counting_factor;
    if ((stalls.accuses_path() || is_unexplained) && !follow_a_choice(diagnosis, record)) {
        Step step = causes::path_stalls_step(record.cluster, stalls);
        const double factor = step.factor;
        append(diagnosis, std::move(step), {factor, factor});
    }
    if (const double factor = stalls.of_host.factor(); factor > counting_factor)
        append(diagnosis, causes::host_stalls_step(record.cluster, stalls.of_host), {factor, factor});
}

void add_slow_repeats_step(Diagnosis& diagnosis, const Measurement& workload) {
    const double factor = hidden_factor(workload);
    if (factor <= counting_factor) return;
    // Nothing shows that they would come again, so the loss may be none.
    Step step = causes::unexplained.step(slow_repeats, describe_slow_repeats(workload));
    step.command = step.fixed_command = workload.command;
    step.factor = factor;
    append(diagnosis, std::move(step), {1, factor});
}

void charge_stalls_to_loss(Diagnosis& diagnosis, const Record& record) {
    const StallTally stalls = stalls_of(record).of_path;
    const auto loss = std::ranges::find_if(diagnosis.steps, [](const Step& step) {
        return step.cause == causes::roce_loss_or_congestion.id || step.cause == causes::tcp_retransmits.id;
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

}  // namespace wiregap

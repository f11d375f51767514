#include "diagnosis/diagnose.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/chain.hpp"
#include "diagnosis/edge.hpp"
#include "diagnosis/gpu_steps.hpp"
#include "diagnosis/ladder.hpp"
#include "diagnosis/reading.hpp"
#include "diagnosis/rounds.hpp"
#include "diagnosis/sustained.hpp"
#include "job/repeats.hpp"
#include "plan/refusals.hpp"

namespace wiregap {
namespace {

constexpr unsigned fewest_rounds = 6;  // the first count whose interval assumes no distribution
constexpr unsigned most_rounds = 60;

bool is_settled(const Diagnosis& diagnosis) {
    return diagnosis.verdict != Verdict::inconclusive &&
           std::ranges::all_of(diagnosis.steps, [](const Step& step) {
               return step.layer == Layer::accounting || counts(step) || is_cleared(step);
           });
}

// `ladder` may add rungs.
void run_rounds(Rounds& rounds, const std::function<Diagnosis(const Record&)>& ladder, Record& record) {
    for (bool more = true; more;) {
        more = rounds.run_round() && rounds.rounds() < most_rounds;
        const std::optional<Record> steady = rounds.between_stalls();
        Diagnosis diagnosis = ladder(steady ? *steady : record);
        if (const Measurement* workload = find_measurement(steady ? *steady : record, diagnosis.plan.value());
            workload != nullptr && diagnosis.achieved)
            add_slow_repeats_step(diagnosis, *workload);
        (steady ? add_stall_steps : charge_stalls_to_loss)(diagnosis, record);
        record.findings = read_ladder(diagnosis);
        doubt_health(diagnosis, record);
        record.diagnosis = diagnosis;
        if (rounds.rounds() >= fewest_rounds && is_settled(diagnosis)) break;
        rounds.show_measurements();
    }
    std::erase_if(record.measurements,
                  [](const Measurement& measurement) { return measurement.samples.empty(); });
}

void diagnose_network(const Request& request, const Pilot& pilot, Rounds& rounds, Record& record) {
    const Experiments experiments = design_experiments(request, record.cluster, pilot, record.notes);
    // A link has a rating for its rate, and none for its latency.
    if (!is_in_times(request.workload)) {
        rounds.add(experiments.edge, "one edge alone");
        if (experiments.fellow) rounds.add(*experiments.fellow, "a good edge alone");
        if (experiments.slower) rounds.add(*experiments.slower, "the slowest edge alone");
        rounds.add(experiments.together, "all edges at once");
        rounds.add(experiments.given, "all edges on the given ports");
    }
    if (experiments.striped) rounds.add(*experiments.striped, "all edges on all rails");
    if (experiments.on_gpus) rounds.add(*experiments.on_gpus, "all edges on GPU memory");
    if (experiments.plain) rounds.add(*experiments.plain, "plain all-to-all");
    if (experiments.sums) rounds.add(*experiments.sums, "the sums alone");
    if (experiments.copies) rounds.add(*experiments.copies, "inside the nodes alone");
    rounds.add(experiments.tuned, "the workload, tuned");
    for (const Change& change : experiments.changes) rounds.add(change.plan, change.step.label);
    const auto ladder = [&](const Record& steady) {
        if (needs_more_streams(steady, experiments)) rounds.add(experiments.wide, "one edge, more streams");
        if (needs_the_load_of_one_stream(steady, experiments))
            rounds.add(experiments.asleep, "one edge, without polling");
        return build_ladder(steady, experiments);
    };
    run_rounds(rounds, ladder, record);
}

// What a healthy verdict cannot vouch for.
std::optional<std::string> what_has_no_rating(const Diagnosis& diagnosis, const Record& record) {
    if (diagnosis.is_in_times())
        return "No ceiling is known for the path's own latency; diagnose write tests the link.";
    if (is_disk(diagnosis.plan.value().workload))
        return "No ceiling is known for the drive, so hold the first rung to its data sheet.";
    if (diagnosis.reference_label == unrated_copy) return "No ceiling is known for the copy itself.";
    const Measurement& first = record.measurements.front();
    if (first.plan.pairs.empty() || first.plan.gpu) return std::nullopt;
    const Path path = path_of(record.cluster, first.plan.devices, first.plan.pairs.front());
    if (path.rating) return std::nullopt;
    return path.leaves_device
               ? "No ceiling is known for this link, so its rate was not judged; give --link-rate."
               : "No ceiling is known: the traffic crosses no link, and the CPU sets its rate.";
}

// Why a disk's first rung is no yardstick, and what to do about it.
std::optional<std::pair<std::string, std::string>> flaw_of_the_file(const Record& record, const Plan& tuned) {
    for (const Rank& rank : record.cluster.ranks)
        if (rank.storage && (rank.storage->is_in_memory ||
                             (rank.storage->has_holes && tuned.workload == Workload::disk_read)))
            return {{"The file is in memory or has holes, so no drive was measured.",
                     "Give a --file on the drive that does not exist yet."}};
    if (tuned.disk && tuned.span < tuned.size * 4 * tuned.ranks() * tuned.settings.threads)
        return {{"The file has too few blocks to try a deep queue.", "Give a larger file."}};
    return std::nullopt;
}

}  // namespace

void diagnose(const Request& given, Runner& runner, Record& record, const Observer& observer) {
    const Request request = as_placed(given, record.cluster);
    // What cannot be planned is refused before any time is spent.
    for (const Bytes size : request.sizes)
        check_memory(plan_for(request, record.cluster, record.cluster.devices(), size), record.cluster);
    if (!is_disk(request.workload)) {
        const Plan plan =
            plan_for(request, record.cluster, record.cluster.devices(), default_size(request.workload));
        if (plan.moe) check_memory(plan, record.cluster);
    }
    note_meaning(request, record);
    observer.update(record);

    const std::vector<Rung> chain = design_chain(request, record, record.notes);
    const Pilot pilot = chain.empty() ? fly_pilot(request, record.cluster, runner, observer)
                                      : Pilot{.best_devices = {}, .slowest = {}, .rate = {1e15}};
    const Seconds pilot_time = runner.elapsed();
    record.notes.insert(record.notes.end(), pilot.notes.begin(), pilot.notes.end());
    Rounds rounds(request, pilot, runner, record, observer);
    for (const Rung& rung : chain) rounds.add(rung.plan, rung.role);
    if (chain.empty()) {
        diagnose_network(request, pilot, rounds, record);
    } else {
        run_rounds(
            rounds, [&](const Record& steady) { return descend_chain(steady, chain); }, record);
    }
    record.log = runner.log();

    Diagnosis& diagnosis = record.diagnosis.value();
    if (const auto caveat =
            diagnosis.verdict == Verdict::healthy ? what_has_no_rating(diagnosis, record) : std::nullopt)
        diagnosis.summary = *caveat + " No choice of this run was shown to cost more than 10%.";
    for (const Step& step : diagnosis.steps)
        if (step.cause == "moe-batch" && counts(step) && diagnosis.verdict == Verdict::healthy)
            diagnosis.summary +=
                fmt::format(" The batch of {} costs a factor of {}, but is the model's choice.", step.label,
                            significant(step.factor));
    if (const auto flaw = chain.empty() ? std::nullopt : flaw_of_the_file(record, chain[0].plan);
        flaw && !diagnosis.cause) {
        diagnosis.verdict = Verdict::inconclusive;
        std::tie(diagnosis.summary, diagnosis.remedy) = *flaw;
    } else if (diagnosis.verdict == Verdict::inconclusive &&
               (diagnosis.cause ? rounds.rounds() < fewest_rounds : diagnosis.remedy.empty())) {
        diagnosis.budget_needed = rounds.budget_needed(pilot_time);
        diagnosis.remedy = fmt::format("Run again with --budget {}{}.", argument(*diagnosis.budget_needed),
                                       diagnosis.achieved ? ", on a quiet machine if you can" : "");
        diagnosis.command.clear();
    }
}

}  // namespace wiregap

#include <algorithm>

#include "analysis/catalogue.hpp"
#include "analysis/verdict.hpp"

namespace wiregap {
namespace {

bool share_a_rank(const std::vector<unsigned>& some, const std::vector<unsigned>& others) {
    return std::ranges::find_first_of(some, others) != some.end();
}

// The step has no exact cause yet, and lies in a part of the path that the finding slows. The finding holds
// for ranks that were slow, and for none that were fast. A dead part has no traffic to be fast in.
bool is_open_to(const Step& step, const Finding& finding) {
    return step.factor > 1 && (step.parts & finding.slows.value_or(0)) != 0 &&
           (step.ranks.empty() || finding.ranks.empty() || share_a_rank(step.ranks, finding.ranks)) &&
           (finding.is_dead_part || !share_a_rank(step.fast_ranks, finding.ranks));
}

// It follows from a host's description, and the record's own ranks may never have used what it is about.
bool is_only_described(const Record& record, const Finding& finding) {
    return finding.basis == Basis::derived && !record.cluster.ranks.empty();
}

// A cause takes the largest step that is open to it. It must be able to cost all of them, or it would hide a
// second cause.
bool take_a_step(const Finding& finding, std::vector<Step>& steps, const Diagnosis& diagnosis) {
    if (find_cause(finding.rule)->voids_the_run || std::ranges::count(steps, finding.rule, &Step::cause) != 0)
        return false;

    double missing = 1;
    Step* step = nullptr;
    for (Step& one : steps) {
        if (!is_open_to(one, finding)) continue;
        missing *= one.factor;
        if (counts(one) && (step == nullptr || one.factor > step->factor)) step = &one;
    }
    if (step == nullptr || missing > find_cause(finding.rule)->most_loss) return false;

    step->evidence = fmt::format("{} That is enough to explain the remaining factor of {}: {} against {}.",
                                 finding.evidence, significant(step->factor), diagnosis.figure(step->rate),
                                 diagnosis.figure(step->rate * step->factor));
    std::tie(step->layer, step->cause, step->remedy) = std::tie(finding.layer, finding.rule, finding.remedy);
    if (step->ranks.empty()) step->ranks = finding.ranks;
    std::erase_if(step->ranks, [&](unsigned rank) {
        return !finding.ranks.empty() && !share_a_rank({rank}, finding.ranks);
    });
    step->fixed_command = finding.command.empty() ? step->command : finding.command;
    step->parts = 0;
    return true;
}

// Whether the rates speak against a problem that has no step of its own.
bool cost_nothing(const Record& record, const Ladder& ladder, const Finding& finding) {
    if (find_cause(finding.rule)->voids_the_run || finding.is_dead_part) return false;
    if (ladder.diagnosis.plan || is_only_described(record, finding)) return true;

    // Another tool's run on GPUs reached its ceiling. A collective has then gone through every GPU, and
    // a single stream only through the NIC that was chosen for it.
    const Report* subject = subject_of(record);
    if (subject == nullptr || !uses_gpus(*subject) || !ladder.is_sure() ||
        std::ranges::any_of(ladder.diagnosis.steps, is_a_loss))
        return false;
    return is_collective(*subject) ? (find_cause(finding.rule)->slows & part::network) == 0
                                   : finding.rule == causes::nic_gpu_distance.id;
}

// Gives each problem the loss that it explains, or else makes it a note.
void weigh(std::vector<Finding*>& problems, const Record& record, Ladder& ladder) {
    Diagnosis& diagnosis = ladder.diagnosis;
    std::ranges::stable_sort(problems, std::greater(), [](const Finding* finding) {
        const Cause& cause = *find_cause(finding->rule);
        return std::tuple(!cause.is_symptom, finding->is_dead_part, cause.most_loss);
    });
    for (Finding* problem : problems) {
        if (const Measurement* workload =
                diagnosis.plan ? find_measurement(record, *diagnosis.plan) : nullptr;
            workload != nullptr && problem->is_dead_part && problem->command.empty())
            problem->command = workload->command;
        // Only an experiment can tie a loss to the part of a host that was described.
        const bool may_take = ladder.is_sure() && (diagnosis.plan || !is_only_described(record, *problem));
        const bool has_a_loss = may_take && (take_a_step(*problem, diagnosis.steps, diagnosis) ||
                                             take_a_step(*problem, ladder.asides, diagnosis));
        if (!cost_nothing(record, ladder, *problem)) continue;
        if (!has_a_loss && (problem->slows.value_or(0) & ladder.uncleared) != 0 &&
            std::ranges::count(diagnosis.steps, problem->rule, &Step::cause) == 0)
            diagnosis.suspects.push_back({problem->rule, problem->evidence, problem->remedy});
        problem->severity = Severity::note;
        if (is_only_described(record, *problem))
            problem->evidence += " No loss in this run was traced to it.";
    }
}

// A step knows the pair that was slow, and the cause's own check may know which end of it is at fault.
void sharpen(Finding& of_step, const Finding& checked) {
    of_step.is_dead_part = checked.is_dead_part;
    if (share_a_rank(of_step.ranks, checked.ranks))
        std::erase_if(of_step.ranks, [&](unsigned rank) { return !share_a_rank({rank}, checked.ranks); });
}

// The causes that have steps, all of which were shown to cost little.
std::set<std::string> cleared_by_steps(const Diagnosis& diagnosis) {
    std::set<std::string> cleared(diagnosis.cleared.begin(), diagnosis.cleared.end());
    for (const Step& step : diagnosis.steps)
        if (step.layer != Layer::accounting && step.layer != Layer::unexplained) cleared.insert(step.cause);
    for (const Step& step : diagnosis.steps)
        if (step.layer != Layer::accounting && !is_cleared(step)) cleared.erase(step.cause);
    return cleared;
}

}  // namespace

void find_causes(Record& record, Ladder& ladder) {
    std::vector<Step>& steps = ladder.diagnosis.steps;
    std::vector<std::pair<const Cause*, Result>> results;
    std::vector<Finding*> problems;
    results.reserve(catalogue().size());
    for (const Cause* cause : catalogue())
        if (auto* finding = std::get_if<Finding>(&results.emplace_back(cause, check(*cause, record)).second);
            finding != nullptr && finding->severity == Severity::problem)
            problems.push_back(finding);

    weigh(problems, record, ladder);

    record.findings.clear();
    record.ruled_out.clear();
    record.unknown.clear();
    const auto is_found = [&](std::string_view id) {
        return std::ranges::count(record.findings, id, &Finding::rule) != 0;
    };
    for (const Step& step : steps)
        if (is_a_loss(step) && step.layer != Layer::unexplained)
            record.findings.push_back(causes::finding_from(step, true));
    for (const Step& step : ladder.asides)
        if (!is_found(step.cause)) record.findings.push_back(causes::finding_from(step, true));

    // Healthy fabrics pause too, so that is worth a note only while some loss has no exact cause.
    const bool needs_a_lead = !ladder.diagnosis.plan || std::ranges::any_of(steps, [](const Step& step) {
        return is_a_loss(step) && (step.layer == Layer::unexplained || step.parts != 0);
    });
    std::set<std::string> cleared = cleared_by_steps(ladder.diagnosis);
    for (auto& [cause, result] : results) {
        const std::string id(cause->id);
        if (is_found(id)) {
            cleared.erase(id);
            if (const auto* own = std::get_if<Finding>(&result))
                sharpen(*std::ranges::find(record.findings, id, &Finding::rule), *own);
            continue;
        }
        if (auto* finding = std::get_if<Finding>(&result)) {
            cleared.erase(id);
            if (cause != &causes::fabric_pause || finding->severity == Severity::problem || needs_a_lead)
                record.findings.push_back(std::move(*finding));
        } else if (const auto* clear = std::get_if<Clear>(&result)) {
            if (std::ranges::count(steps, id, &Step::cause) == 0) cleared.insert(id);
            if (!clear->why.empty()) record.ruled_out.push_back({id, clear->why});
        } else if (const std::string& needs = std::get<Unknown>(result).needs; !needs.empty()) {
            record.unknown.push_back({id, needs});
        }
    }
    ladder.diagnosis.cleared.assign(cleared.begin(), cleared.end());
}

}  // namespace wiregap

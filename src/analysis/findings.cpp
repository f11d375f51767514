#include <algorithm>

#include "analysis/catalogue.hpp"
#include "analysis/verdict.hpp"

namespace wiregap {
namespace {

// A step that found no cause of its own, in a part of the path and on a host that the finding is about.
bool is_open_to(const Step& step, const Finding& finding) {
    const bool meets_ranks = step.ranks.empty() || finding.ranks.empty() ||
                             std::ranges::find_first_of(step.ranks, finding.ranks) != step.ranks.end();
    return step.layer == Layer::unexplained && (step.parts & finding.slows) != 0 && step.factor > 1 &&
           meets_ranks;
}

// A cause must be able to cost all that is missing there, or it would hide a second one.
bool can_take_a_step(const Record& record, const Finding& finding, const std::vector<Step>& steps) {
    // A host has ports that a run does not use, so only the run's own evidence can accuse its network.
    const bool may_be_beside_the_run = finding.basis == Basis::derived && !record.cluster.ranks.empty() &&
                                       (finding.slows & (part::gpu_to_nic | part::gpu_to_gpu)) == 0;
    if (may_be_beside_the_run || finding.layer == Layer::accounting ||
        std::ranges::count(steps, finding.rule, &Step::cause) != 0)
        return false;
    double missing = 1;
    for (const Step& step : steps) missing *= is_open_to(step, finding) ? step.factor : 1;
    return missing <= find_cause(finding.rule)->most_loss;
}

// It takes the largest, so that it is named once. What is left stays unexplained.
void take_a_step(const Finding& finding, Diagnosis& diagnosis) {
    Step* largest = nullptr;
    for (Step& step : diagnosis.steps)
        if (is_open_to(step, finding) && counts(step) &&
            (largest == nullptr || step.factor > largest->factor))
            largest = &step;
    if (largest == nullptr) return;
    Step& step = *largest;
    step.evidence = fmt::format(
        "{} That can cost the factor of {} that no experiment accounts for: {} against {}.", finding.evidence,
        significant(step.factor), diagnosis.figure(step.rate), diagnosis.figure(step.rate * step.factor));
    std::tie(step.layer, step.cause, step.remedy) = std::tie(finding.layer, finding.rule, finding.remedy);
    if (!finding.ranks.empty()) step.ranks = finding.ranks;
    step.fixed_command = finding.command.empty() ? step.command : finding.command;
}

// Whether the rates show that a problem with no step of its own did not hold this run back.
bool cost_nothing(const Record& record, const Ladder& ladder, const Finding& finding) {
    // Nothing makes up for a run that was not the job that it was meant to be.
    if (finding.layer == Layer::accounting) return false;
    if (ladder.diagnosis.plan || (finding.basis == Basis::derived && !record.cluster.ranks.empty()))
        return true;
    // Another tool's run on GPUs that reached its ceiling clears the parts that it went through.
    const Report* subject = subject_of(record);
    if (subject == nullptr || !uses_gpus(*subject) || !ladder.is_sure() ||
        std::ranges::any_of(ladder.diagnosis.steps, is_a_loss))
        return false;
    const unsigned passed =
        is_collective(*subject) ? part::gpu_to_nic | part::gpu_to_gpu | part::library : part::gpu_to_nic;
    return (finding.slows & ~passed) == 0;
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

    std::ranges::stable_sort(problems, std::greater(),
                             [](const Finding* finding) { return find_cause(finding->rule)->most_loss; });
    for (Finding* problem : problems) {
        if (ladder.is_sure() && can_take_a_step(record, *problem, steps))
            take_a_step(*problem, ladder.diagnosis);
        if (!cost_nothing(record, ladder, *problem)) continue;
        problem->severity = Severity::note;
        if (problem->basis == Basis::derived && !record.cluster.ranks.empty())
            problem->evidence += " No loss in this run was traced to it.";
    }

    record.findings.clear();
    record.ruled_out.clear();
    record.unknown.clear();
    const auto is_found = [&](std::string_view id) {
        return std::ranges::count(record.findings, id, &Finding::rule) != 0;
    };
    for (const Step& step : steps)
        if (is_a_loss(step) && step.layer != Layer::unexplained)
            record.findings.push_back(causes::finding_from(step, true));

    std::set<std::string> cleared = cleared_by_steps(ladder.diagnosis);
    for (auto& [cause, result] : results) {
        const std::string id(cause->id);
        if (is_found(id)) continue;
        if (auto* finding = std::get_if<Finding>(&result)) {
            cleared.erase(id);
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

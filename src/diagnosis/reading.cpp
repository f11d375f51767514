#include "diagnosis/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace wiregap {
namespace {

// A step that does not count may still hide a real loss: it looks like one, or noise leaves room for a large
// one.
bool is_hidden(const Step& step) {
    constexpr double large = 1.25;
    return !counts(step) && (!step.interval || step.factor > counting_factor || step.interval->high > large);
}

// What mending only this step would win. A faster path does not shorten a shallow queue's waits for round
// trips.
double gain_alone(const Diagnosis& diagnosis, const Step& step) {
    const auto waits = std::ranges::find(diagnosis.steps, "shallow-queue", &Step::cause);
    if (step.layer != Layer::setup || waits == diagnosis.steps.end() || &*waits < &step || !counts(*waits))
        return step.factor;
    return step.factor * waits->factor / (1 + step.factor * (waits->factor - 1));
}

const Step* largest(const Diagnosis& diagnosis, bool (*is_wanted)(const Step&)) {
    const Step* found = nullptr;
    for (const Step& step : diagnosis.steps)
        if (step.layer != Layer::accounting && is_wanted(step) &&
            (found == nullptr || gain_alone(diagnosis, step) > gain_alone(diagnosis, *found)))
            found = &step;
    return found;
}

// A cause's own rates were measured before the choices below it, which may soften it.
std::string won_back(const Diagnosis& diagnosis, const Step& cause) {
    std::string words;
    for (const Step& step : std::span(&cause + 1, diagnosis.steps.data() + diagnosis.steps.size()))
        if (step.layer != Layer::accounting && step.interval && step.interval->high < 1 / counting_factor)
            words +=
                fmt::format(" Then '{}' wins a factor of {} back.", step.label, significant(1 / step.factor));
    return words;
}

Verdict verdict_for(Layer layer) {
    return layer == Layer::unexplained ? Verdict::inconclusive : parse_name<Verdict>(name(layer));
}

void list_cleared(Diagnosis& diagnosis) {
    for (const Step& step : diagnosis.steps)
        if (step.layer != Layer::accounting && step.layer != Layer::unexplained)
            diagnosis.cleared.push_back(step.cause);
    for (const Step& step : diagnosis.steps)
        if (step.layer != Layer::accounting && !is_cleared(step)) std::erase(diagnosis.cleared, step.cause);
    std::ranges::sort(diagnosis.cleared);
    diagnosis.cleared.erase(std::unique(diagnosis.cleared.begin(), diagnosis.cleared.end()),
                            diagnosis.cleared.end());
}

}  // namespace

// Stalls have a step only once they are proven. One outage is a fault, however long the run around it was.
bool counts(const Step& step) {
    return step.cause == "stalls" || (step.interval && step.interval->low > counting_factor);
}
bool is_cleared(const Step& step) {
    return !counts(step) && step.interval && step.interval->high <= counting_factor;
}

std::vector<Finding> read_ladder(Diagnosis& diagnosis) {
    list_cleared(diagnosis);
    diagnosis.possible = diagnosis.reference;
    std::vector<Finding> findings;
    for (const Step& step : diagnosis.steps) {
        if (step.layer == Layer::accounting) {
            if (diagnosis.possible) diagnosis.possible = *diagnosis.possible / step.factor;
        } else if (step.layer != Layer::unexplained && counts(step)) {
            findings.push_back({step.cause, step.layer, Severity::problem, step.ranks, step.evidence,
                                step.remedy, step.fixed_command});
        }
    }

    // The user chose the size, so it decides only where nothing else counts.
    const Step* cause =
        largest(diagnosis, [](const Step& step) { return counts(step) && step.cause != "small-messages"; });
    if (cause == nullptr) cause = largest(diagnosis, counts);
    const Step* hidden = largest(diagnosis, is_hidden);

    // Stalls may be what used up the budget.
    if (!diagnosis.achieved && (cause == nullptr || cause->cause != "stalls")) {
        diagnosis.verdict = Verdict::inconclusive;
        diagnosis.summary = "The budget ran out before every rung was measured.";
    } else if (cause != nullptr) {
        diagnosis.verdict = verdict_for(cause->layer);
        diagnosis.cause = cause->cause;
        diagnosis.summary = cause->evidence + won_back(diagnosis, *cause);
        diagnosis.remedy = cause->remedy;
        diagnosis.command = cause->fixed_command;
    } else if (hidden != nullptr) {
        diagnosis.verdict = Verdict::inconclusive;
        diagnosis.summary = hidden->interval && hidden->interval->high <= 100 * hidden->interval->low
                                ? fmt::format(
                                      "Noise hides whether '{}' costs more than 10%: its factor lies between "
                                      "{:.2f} and {:.2f}.",
                                      hidden->label, hidden->interval->low, hidden->interval->high)
                                : "The budget allowed too few repeats to tell a loss from noise.";
    } else {
        diagnosis.verdict = Verdict::healthy;
        diagnosis.summary = "Nothing that can be fixed was shown to cost more than 10%.";
    }
    return findings;
}

}  // namespace wiregap

#include "cli/gate.hpp"

#include <algorithm>

#include "diagnosis/reading.hpp"
#include "diagnosis/sustained.hpp"
#include "scan/findings.hpp"

namespace wiregap {
namespace {

// `bench` explains nothing, but a stream can reach its link's ceiling, so a gap to that is a measured loss.
// Of a sweep only the best size must reach it.
bool stream_falls_short(const Record& record) {
    const auto falls_short = [](const Measurement& m) {
        if (!is_stream(m.plan.workload) || !m.ceiling || m.samples.empty() || m.plan.gpu) return false;
        const auto interval = m.rate_interval();
        const ByteRate most = m.hidden_rate().value_or(interval ? ByteRate{interval->high} : m.rate());
        return *m.ceiling / most > counting_factor;
    };
    return !record.measurements.empty() && std::ranges::all_of(record.measurements, falls_short);
}

bool has_unexplained_loss(const Record& record) {
    if (record.scan) return has_open_loss(record);
    if (!record.diagnosis) return stream_falls_short(record);
    const Diagnosis& diagnosis = *record.diagnosis;
    if (diagnosis.verdict != Verdict::healthy && uneven_workload(diagnosis, record) != nullptr) return true;
    // A text's ladder may start from a guess, and then has no cause.
    if (!diagnosis.plan && diagnosis.cause) return true;
    return std::ranges::any_of(diagnosis.steps, [&](const Step& step) {
        return diagnosis.plan && step.layer != Layer::accounting && counts(step);
    });
}

bool is_healthy(const Record& record) {
    if (record.scan) return record.scan->is_conclusive;
    return record.diagnosis && record.diagnosis->verdict == Verdict::healthy;
}

}  // namespace

ExitCode pass_through(std::optional<Gate> gate, const Record& record) {
    if (!gate) return ExitCode::ran;
    const bool has_problem = std::ranges::count(record.findings, Severity::problem, &Finding::severity) != 0;
    const bool fails = has_problem || record.error || has_unexplained_loss(record) ||
                       (gate == Gate::inconclusive && !is_healthy(record));
    return fails ? ExitCode::gate_failed : ExitCode::ran;
}

}  // namespace wiregap

#include "cli/gate.hpp"

#include <algorithm>

#include "analysis/ladder.hpp"
#include "evidence/measurements.hpp"
#include "evidence/stalls.hpp"
#include "expect/nccl.hpp"
#include "model/thresholds.hpp"
#include "scan/findings/findings.hpp"

namespace wiregap {
namespace {

// `bench` explains nothing, but a gap to the ceiling is a measured loss. Of a sweep only the best size must
// reach it. NCCL has its range, and otherwise a ceiling is only a distant bound for GPUs, drives and
// latencies.
bool bench_has_a_loss(const Record& record) {
    const auto is_short = [&](const Measurement& m) {
        const Plan& plan = m.plan;
        const auto expected = nccl_expectation(record.cluster, plan);
        if (!m.ceiling || m.samples.empty() || (plan.gpu && !expected) || is_local(plan.workload) ||
            is_in_times(plan.workload))
            return false;
        const auto interval = m.rate_interval();
        const ByteRate most = m.hidden_rate().value_or(interval ? ByteRate{interval->high} : m.rate());
        return expected ? most < expected->low : *m.ceiling / most > counting_factor;
    };
    return stalls_of(record).of_path.factor() > counting_factor ||
           (!record.measurements.empty() && std::ranges::all_of(record.measurements, is_short));
}

bool has_unexplained_loss(const Record& record) {
    if (record.scan) return has_open_loss(record);
    if (!record.diagnosis) return bench_has_a_loss(record);
    const Diagnosis& diagnosis = *record.diagnosis;
    if (diagnosis.verdict != Verdict::healthy && uneven_workload(record) != nullptr) return true;
    // A text's ladder may start from a guess, and then has no cause.
    if (!diagnosis.plan && diagnosis.cause) return true;
    return diagnosis.plan && std::ranges::any_of(diagnosis.steps, is_a_loss);
}

bool is_healthy(const Record& record) {
    if (record.scan) return record.scan->is_conclusive;
    return record.diagnosis && record.diagnosis->verdict == Verdict::healthy;
}

}  // namespace

ExitCode pass_through(std::optional<Gate> gate, const Record& record) {
    if (!gate) return ExitCode::ran;
    const bool has_wrong_data = std::ranges::count(record.measurements, false, &Measurement::verified) != 0;
    const bool fails = record.problems() != 0 || record.error || has_wrong_data ||
                       has_unexplained_loss(record) || (gate == Gate::inconclusive && !is_healthy(record));
    return fails ? ExitCode::gate_failed : ExitCode::ran;
}

}  // namespace wiregap

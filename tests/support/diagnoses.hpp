#pragma once

#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/simulation.hpp"

namespace wiregap {

// Also checks what must hold for every diagnosis.
inline Diagnosis diagnosis_of(const std::string& line, const Cluster& cluster, const Truth& truth = {},
                              unsigned seed = 1) {
    const auto [record, took] = simulate("diagnose " + line, cluster, truth, seed);
    Diagnosis diagnosis = record.diagnosis.value();
    EXPECT_LE(took, job_of("diagnose " + line).request.budget * 1.05);
    if (diagnosis.achieved) {
        ByteRate rate = diagnosis.reference.value();
        for (const Step& step : diagnosis.steps) rate = rate / step.factor;
        EXPECT_NEAR(rate / *diagnosis.achieved, 1, 1e-9);
    }
    for (const Finding& finding : record.findings) {
        EXPECT_THAT(diagnosis.cleared, Not(Contains(finding.rule)));
        if (finding.severity != Severity::problem) continue;
        EXPECT_NE(diagnosis.verdict, Verdict::healthy);
        EXPECT_THAT(finding.command, testing::ContainsRegex("^(env .*)?wiregap bench "));
    }
    return diagnosis;
}

inline Step step_of(const Diagnosis& diagnosis, const std::string& cause) {
    return std::ranges::max(diagnosis.steps, {},
                            [&](const Step& step) { return step.cause == cause ? step.factor : 0; });
}

inline void expect_cause(const Diagnosis& diagnosis, Verdict verdict, const std::string& cause,
                         double factor) {
    EXPECT_EQ(name(diagnosis.verdict), name(verdict)) << diagnosis.summary;
    EXPECT_EQ(diagnosis.cause, cause);
    EXPECT_NEAR(step_of(diagnosis, cause).factor / factor, 1, 0.005);
}

}  // namespace wiregap

#pragma once

#include <optional>
#include <string>

#include "model/record.hpp"

namespace wiregap {

const Measurement* find_measurement(const Record& record, const Plan& plan);

// The interval of the ratio of two rungs' rates, from repeats that ran side by side.
std::optional<Interval> ratio_interval(const Measurement& above, const Measurement& below);

// The ladder's arithmetic. Each factor is one rung's rate over the next one's, so together they multiply to
// the whole gap.
class Descent {
public:
    explicit Descent(Diagnosis& diagnosis) : diagnosis_(diagnosis) {}

    void start(std::string label, ByteRate rate, const Measurement* source = nullptr);
    // A step to a rung that follows from a formula. Returns false, and adds none, if the rung is no
    // different.
    bool derive(Step step, ByteRate rate);
    // A step to a measured rung, whose rate is that of the measurement times `scale`. The rung that the
    // descent stands on adds no step. The evidence gets the two rates, and its full stop.
    void measure(Step step, const Measurement& measurement, double scale = 1);

    ByteRate rate() const { return rate_; }

private:
    Diagnosis& diagnosis_;
    ByteRate rate_;
    const Measurement* anchor_ =
        nullptr;  // the last measured rung, whose noise the derived ones below it share
};

}  // namespace wiregap

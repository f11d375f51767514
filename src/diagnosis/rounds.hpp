#pragma once

#include "diagnosis/pilot.hpp"

namespace wiregap {

// Measures every rung once a round, so that whatever drifts on the machine touches all rungs alike.
class Rounds {
public:
    Rounds(const Request& request, const Pilot& pilot, Runner& runner, Record& record,
           const Observer& observer)
        : budget_(request.budget), pilot_(pilot), runner_(runner), record_(record), observer_(observer) {}

    void add(const Plan& plan, std::string role);
    // Returns false if the budget ended first.
    bool run_round();
    unsigned rounds() const { return rounds_; }

    // The record without the repeats that stalled. Nothing if the stalls come of steady packet loss.
    std::optional<Record> between_stalls() const;
    // Enough for the planned rounds, or for intervals half as wide if those have been run.
    Seconds budget_needed(Seconds pilot_time) const;
    // So that the measurements are saved, however the run ends.
    void show_measurements() const;

private:
    Seconds left() const { return budget_ - runner_.elapsed(); }
    void repeat(std::size_t rung, Seconds time, const Sample& best_pace);
    Seconds repeat_time(const Plan& plan) const;
    Seconds operation_time(const Plan& plan) const;
    Seconds handling_time(const Plan& plan);
    Seconds choose_repeat_time() const;

    Seconds budget_;
    const Pilot& pilot_;
    Runner& runner_;
    Record& record_;
    const Observer& observer_;
    std::vector<Seconds> costs_;                // by rung: what its next repeat should take
    std::vector<std::vector<Repeat>> repeats_;  // by rung
    std::optional<Plan> retried_;
    std::optional<ByteRate> handling_rate_;
    Seconds repeat_time_{};
    Seconds slowest_start_{};
    unsigned rounds_ = 0;
};

}  // namespace wiregap

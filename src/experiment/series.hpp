#pragma once

#include "job/runner.hpp"
#include "model/record.hpp"
#include "model/request.hpp"

namespace wiregap {

// Measures one plan after another, each alone. Rounds would be fairer, but NCCL takes up to a minute to
// start, and needs a new process for each setting.
class Series {
public:
    Series(const Request& request, Runner& runner, Record& record, const Observer& observer)
        : request_(request), runner_(runner), record_(record), observer_(observer) {}

    const Cluster& cluster() const { return runner_.cluster(); }
    Seconds left() const { return request_.budget - runner_.elapsed(); }
    // The time for one experiment, of which a diagnosis has up to fifteen.
    Seconds unit() const { return std::min(request_.budget / 20, Seconds{3}); }

    // Adds a rung to the record's experiments, in its place.
    void add(const Rung& rung);

    // Measures the plan for about this long, unless it has been. The result is a copy, since the record
    // grows.
    Measurement measure(const Plan& plan, std::string role, Seconds time);

    // Adds and measures a rung that the diagnosis can do without. Where that fails or the budget is spent, a
    // note says so.
    std::optional<Measurement> try_rung(const Rung& rung, const std::string& role, Seconds time);

    // The rate of a short run that is not kept. Nothing if it fails.
    std::optional<ByteRate> glance_at(const Plan& plan);

private:
    const Request& request_;
    Runner& runner_;
    Record& record_;
    const Observer& observer_;
};

}  // namespace wiregap

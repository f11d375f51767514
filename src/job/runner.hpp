#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "model/record.hpp"

namespace wiregap {

struct WrongData : RunError {
    WrongData(const std::string& message, Plan failed) : RunError(message), plan(std::move(failed)) {}
    Plan plan;
};

struct Trial {
    std::optional<std::string> failure{};
    std::optional<Route> route{};
};

// Runs plans on the job's ranks. A plan's connections stay open from one repeat to the next.
class Runner {
public:
    virtual ~Runner() = default;

    // Throws WrongData if any rank received something else than was sent.
    virtual Repeat repeat(const Plan& plan, std::uint64_t operations) = 0;
    // One operation. Unlike in a repeat, a failure here does not end the job.
    virtual Trial try_out(const Plan& plan, Seconds timeout) = 0;
    // Says that these plans will be open together, so that one buffer on each rank can be made to fit all.
    virtual void reserve_for(const std::vector<Plan>& /*plans*/) {}
    virtual void close_all() = 0;
    virtual const Cluster& cluster() const = 0;
    // Adds what a library under test has logged so far.
    virtual void add_log_to(Log& /*log*/) const {}
    // Since the command began.
    virtual Seconds elapsed() const = 0;
};

// How a long command shows its work.
struct Observer {
    std::function<void(const std::string&)> progress = [](const std::string&) {};
    // Called after each of the intervals that were asked for.
    std::function<void(const Measurement&)> interval = [](const Measurement&) {};
    // Called whenever the record has grown.
    std::function<void(const Record&)> update = [](const Record&) {};
    // Called after each repeat of a measurement that the record does not have yet, in place of `interval`.
    std::function<void(const Measurement&)> repeat = [](const Measurement&) {};
};

}  // namespace wiregap

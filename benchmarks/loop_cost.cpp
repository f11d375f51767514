// What the measuring loop itself costs for each request, on a queue that does nothing.
#include <fmt/format.h>

#include "backend/loop.hpp"
#include "base/statistics.hpp"

namespace wiregap {
namespace {

// Volatile, so that the compiler must make every turn of the loop, as it must with a real queue.
class NullQueue {
public:
    void post(std::size_t /*qp*/, unsigned requests) { posted_ = posted_ + requests; }
    bool progress() {
        completed_ = posted_;
        return true;
    }
    std::uint64_t completed(std::size_t /*qp*/) const { return completed_; }
    static bool served() { return true; }
    static void sleep() {}

private:
    volatile std::uint64_t posted_ = 0;
    volatile std::uint64_t completed_ = 0;
};

Seconds cost_of_a_request(const Settings& settings) {
    constexpr std::uint64_t requests = 20'000'000;
    Plan plan;
    plan.settings = settings;
    Heartbeat heartbeat;
    std::vector<double> costs;
    while (costs.size() < 15) {
        NullQueue queue;
        const FlowTimes times =
            keep_window_full(queue, std::span(&requests, 1), plan, {Seconds{10}, false, &heartbeat});
        costs.push_back(Seconds(times.end - times.start).count() / requests);
    }
    return Seconds{median(costs)};
}

}  // namespace
}  // namespace wiregap

int main() {  // NOLINT(bugprone-exception-escape)
    using namespace wiregap;
    constexpr Seconds allowed{10e-9};
    bool within = true;
    for (const Settings& settings : {Settings{.depth = 1}, {.depth = 128}, {.depth = 128, .batch = 16}}) {
        const Seconds cost = cost_of_a_request(settings);
        fmt::print("depth {:>3}, lists of {:>2}: {} a request\n", settings.depth, settings.batch, text(cost));
        within = within && cost < allowed;
    }
    return within ? 0 : 1;
}

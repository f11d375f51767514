// What rank 0 spends on a scan of 1,024 hosts with 8 NICs each, whose measurements are simulated.

#include "support/large_scan.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>

#include "render/html/page.hpp"
#include "render/terminal.hpp"

// With an argument, it saves the page there.
int main(int count, char** arguments) try {
    using namespace wiregap;
    Clock::time_point last = Clock::now();
    const auto done = [&](const std::string& what) {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        fmt::print("{:6.2f} s, {:4} MB at most: {}\n", Seconds(Clock::now() - last).count(),
                   usage.ru_maxrss / 1000, what);
        last = Clock::now();
    };
    SimulatedScan job(roce_cluster(1024, 8, 8));
    plant_in_a_large_cluster(job);
    const Scan& scan = job.run();
    done(fmt::format("{} rounds and {} of retests, {} directions", scan.rounds, scan.retest_rounds,
                     scan.tests.size()));
    done(fmt::format("text of {} bytes", render_scan(job.record, {}).size()));
    const std::string page = render_html({&job.record, 1});
    done(fmt::format("page of {} bytes", page.size()));
    if (count > 1) std::ofstream(arguments[1]) << page;
    done(fmt::format("record of {} bytes", to_json_text(job.record).size()));
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}

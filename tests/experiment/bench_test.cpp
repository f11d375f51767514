#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/simulation.hpp"

namespace wiregap {
namespace {

Measurement benched(const std::string& line, unsigned ranks = 2) {
    return simulate("bench " + line, roce_cluster(ranks, 1, 1)).record.measurements.at(0);
}

TEST(Bench, TimesExactlyTheIterationsAskedForAndWarmsUpApart) {
    for (const std::uint64_t iterations : {1U, 7U, 100'003U}) {
        const Measurement measurement = benched("write -w 11 -n " + std::to_string(iterations));
        EXPECT_EQ(measurement.total().operations, iterations);
        EXPECT_EQ(measurement.warmup.operations, 11);
    }
}

TEST(Bench, KeepsItsDurationWithAFewRepeatsHoweverLong) {
    for (const int seconds : {1, 60, 86400}) {
        const Measurement measurement = benched("write -D " + std::to_string(seconds));
        EXPECT_NEAR(measurement.total().wall.count() / seconds, 1, 0.05);
        EXPECT_LE(measurement.samples.size(), 11);
    }
}

TEST(Bench, ALoadIsOneRun) {
    EXPECT_EQ(benched("write -s 2M --concurrency 4").samples.size(), 1);
    EXPECT_EQ(benched("write -s 2M --concurrency 4 -n 100000").samples.size(), 1);
}

TEST(Bench, ADipShowsInItsInterval) {
    int repeats = 0;
    const Truth truth{
        .slowdown = [&](const Plan& plan) { return plan.size > 8_B && ++repeats == 4 ? 2 : 1; }};
    const auto samples = simulate("bench write -w 1000 -D 6s --interval 1s", roce_cluster(2, 1, 1), truth)
                             .record.measurements.at(0)
                             .samples;
    EXPECT_NEAR(samples.at(1).rate() / samples.at(2).rate(), 2, 1e-6);
    EXPECT_NEAR(samples.at(2).start.count(), 2, 0.01);
    EXPECT_NEAR(samples.at(3).rate() / samples.at(1).rate(), 1, 1e-6);
}

TEST(Bench, ASweepNamesTheSizesThatReachHalfAnd90PercentOfItsPeak) {
    // 100 ns a request: 512 B give 42% of the link and 1 KiB 84%.
    const Sweep sweep = simulate("bench write -a", roce_cluster(2, 1, 1)).record.sweep.value();
    EXPECT_EQ(sweep.half_size.count, 1024);
    EXPECT_EQ(sweep.ninety_size.count, 2048);
}

TEST(Bench, TellsBusBytesFromWireBytes) {
    const Measurement naive = benched("allreduce --algo naive-ring -s 64M", 8);
    EXPECT_DOUBLE_EQ(naive.bus_factor, 1.75);
    EXPECT_DOUBLE_EQ(naive.wire_factor.value(), 7);
    EXPECT_NEAR(naive.rate() / naive.ceiling.value(), 1, 0.001);
}

}  // namespace
}  // namespace wiregap

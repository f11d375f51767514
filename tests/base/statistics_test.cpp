#include "base/statistics.hpp"

#include <numeric>
#include <random>

#include "model/measurement.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

TEST(Statistics, ALossThatSparesSomeRepeatsCountsAndOneStallDoesNot) {
    const std::vector<double> often{6, 1, 1, 1.04, 3.5, 4, 4, 4, 3, 4, 4};
    EXPECT_EQ(median_interval(often).value().low, 1);
    EXPECT_NEAR(factor_interval(often).value().low, 1.46, 0.01);
    EXPECT_EQ(factor_interval({1, 1, 1, 1, 1, 1, 50, 50}).value().low, 1);
}

TEST(Statistics, QuantilesInterpolate) {
    EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
    EXPECT_EQ(quantile({1, 2, 3}, 0), 1);
    EXPECT_EQ(quantile({1, 2, 3}, 1), 3);
}

TEST(Statistics, TheMediansIntervalIsThatOfTheSignTest) {
    for (const auto& [count, low, high] : {std::tuple(6U, 1, 6), {9, 2, 8}, {15, 4, 12}, {100, 40, 61}}) {
        std::vector<double> values(count);
        std::iota(values.rbegin(), values.rend(), 1);
        EXPECT_EQ(median_interval(values).value().low, low);
        EXPECT_EQ(median_interval(values).value().high, high);
    }
    EXPECT_FALSE(median_interval({1}));
}

TEST(Statistics, TheIntervalHoldsTheTrueMedian19TimesIn20) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> around_one(0, 0.3);
    for (const std::size_t count : {2U, 3U, 5U, 6U, 9U, 20U}) {
        int held = 0;
        for (int trial = 0; trial < 1000; ++trial) {
            std::vector<double> values(count);
            for (double& value : values) value = around_one(random);
            const Interval interval = median_interval(values).value();
            held += interval.low <= 1 && interval.high >= 1 ? 1 : 0;
        }
        EXPECT_GE(held, 930) << count;
    }
}

TEST(Distribution, GivesQuantilesOfAnyMergedValuesWithinItsPrecision) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> times(-12, 3);
    std::vector<double> values(10000);
    std::array<Distribution, 3> parts;
    for (double& value : values) parts.at(random() % 2).add(value = times(random));
    parts[2].merge(parts[0]);
    parts[2].merge(parts[1]);
    std::ranges::sort(values);
    EXPECT_EQ(parts[2].quantile(0), values.front());
    EXPECT_EQ(parts[2].quantile(1), values.back());
    for (const std::size_t place : {5000U, 9900U, 9990U})
        EXPECT_NEAR(parts[2].quantile(real(place) / 10000) / values[place - 1], 1, 0.004);
}

TEST(Measurement, TheSustainedRateIsBytesOverTimeAndNoMeanOfRates) {
    Measurement measurement{
        .plan = {.transport = "", .devices = {}, .size = 100_B, .pairs = {{0, 2}, {1, 3}}}};
    for (const double seconds : {1, 2, 17})
        measurement.add({.sample = {10, Seconds{seconds}, logical_bytes(measurement.plan, 10)}});
    EXPECT_EQ(measurement.rate().bytes_per_s, 1000);
    EXPECT_EQ(measurement.total().rate().bytes_per_s, 300);
    measurement.plan.load = Load{};
    EXPECT_EQ(measurement.rate().bytes_per_s, 300);
}

TEST(Measurement, ACounterThatWrappedOnceIsUnknown) {
    Measurement measurement;
    measurement.add({.sample = {}, .counters = {{0, "nic0", {{"a", 1}, {"b", 2}}}}});
    measurement.add({.sample = {}, .counters = {{0, "nic0", {{"b", 3}}}}});
    EXPECT_EQ(measurement.counters.at(0).growth, (Counters{{"b", 5}}));
}

}  // namespace
}  // namespace wiregap

#include "compare/compare.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "readers/saved.hpp"
#include "render/comparison.hpp"
#include "support/clusters.hpp"
#include "support/texts.hpp"

namespace wiregap::comparing {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

RecordComparison contrast_of(const Record& before, const Record& after, double tolerance = 0.05) {
    return compare_records({"old", before}, {"new", after}, tolerance).contrast.value();
}

Comparison only_comparison(const Record& before, const Record& after, double tolerance = 0.05) {
    const RecordComparison contrast = contrast_of(before, after, tolerance);
    EXPECT_EQ(contrast.comparisons.size(), 1);
    return contrast.comparisons.at(0);
}

std::vector<std::string> changes_of(const RecordComparison& contrast) {
    std::vector<std::string> lines;
    lines.reserve(contrast.differences.size());
    for (const auto& [kind, what, before, after] : contrast.differences)
        lines.push_back(
            std::string(kind).append(": ").append(what).append(" ").append(before).append(" > ").append(
                after));
    return lines;
}

void expect_no_match(const Record& before, const Record& after, const std::string& words) {
    EXPECT_THAT([&] { contrast_of(before, after); }, ThrowsMessage<UsageError>(HasSubstr(words)));
}

// Its samples lie evenly within `wobble` of the rate.
Measurement& add_run(Record& record, double rate, Bytes size = 1_MiB, double wobble = 0.002) {
    Measurement& run = record.measurements.emplace_back();
    run.plan = {.transport = record.cluster.transport,
                .devices = record.cluster.devices(),
                .size = size,
                .pairs = {{0, 1}}};
    for (int step = -4; step <= 4; ++step)
        run.samples.push_back({100, size * 100 / ByteRate{rate * (1 + wobble * step / 4)}, size * 100});
    run.ceiling = record.cluster.hosts.size() > 1 ? std::optional(ByteRate{11e9}) : std::nullopt;
    return run;
}

Record run_on(Cluster cluster, std::initializer_list<double> rates) {
    Record record;
    record.cluster = std::move(cluster);
    for (const double rate : rates) add_run(record, rate, 1_MiB * (record.measurements.size() + 1));
    return record;
}

Record on_a_link(double rate) { return run_on(roce_cluster(2, 1, 1), {rate}); }
Record in_memory(double rate) { return run_on(local_cluster("shm", 2), {rate}); }
Record pasted(const std::string& text) { return read_inputs({{"text", text}}); }
std::string perftest_at(const std::string& rate) { return with(sample("perftest"), "23000.00", rate); }

TEST(Compare, JudgesALinkByItsTolerance) {
    const auto result = [](double rate, double tolerance = 0.05) {
        const Comparison comparison = only_comparison(on_a_link(10e9), on_a_link(rate), tolerance);
        EXPECT_NEAR(comparison.ratio, rate / 10e9, 1e-9);
        EXPECT_LT(comparison.interval.value().low, comparison.ratio);
        EXPECT_GT(comparison.interval.value().high, comparison.ratio);
        return std::pair(comparison.result, comparison.is_regression);
    };
    EXPECT_EQ(result(9.95e9), std::pair(Outcome::same, false));
    EXPECT_EQ(result(9.75e9), std::pair(Outcome::inconclusive, false));
    EXPECT_EQ(result(9.6e9), std::pair(Outcome::slower, false));
    EXPECT_EQ(result(9e9), std::pair(Outcome::slower, true));
    EXPECT_EQ(result(9e9, 0.15), std::pair(Outcome::slower, false));
    EXPECT_EQ(result(11e9), std::pair(Outcome::faster, false));
}

TEST(Compare, SteadySamplesDoNotVouchForAPathThatTheCpuBounds) {
    const RecordComparison noise = contrast_of(in_memory(10e9), in_memory(7.5e9));
    EXPECT_EQ(noise.comparisons.at(0).result, Outcome::inconclusive);
    EXPECT_THAT(noise.summary, testing::ContainsRegex("^Inconclusive.*Noise could hide"));
    EXPECT_TRUE(contrast_of(in_memory(10e9), in_memory(5e9)).fails());
    EXPECT_EQ(only_comparison(in_memory(10e9), in_memory(10e9)).result, Outcome::same);
}

TEST(Compare, UnsteadySamplesWidenALinksInterval) {
    Record unsteady = run_on(roce_cluster(2, 1, 1), {});
    add_run(unsteady, 10e9, 1_MiB, 0.3);
    EXPECT_EQ(only_comparison(on_a_link(11.5e9), unsteady).result, Outcome::inconclusive);
}

TEST(Compare, ALinkOfNoRatingShowsInALowOrSteadyRate) {
    const auto catches_a_tenth = [](unsigned hosts, double rate, double wobble) {
        Cluster cluster = roce_cluster(hosts, 1, 2 / hosts);
        for_each_nic(cluster, [](Nic& nic) { nic.ports[0].framing = Framing::tcp_ipv4; });
        Record before = run_on(cluster, {}), after = before;
        add_run(before, rate, 1_MiB, wobble).ceiling.reset();
        add_run(after, rate * 0.9, 1_MiB, wobble).ceiling.reset();
        return contrast_of(before, after).fails();
    };
    EXPECT_TRUE(catches_a_tenth(2, 25e6, 0.05));
    EXPECT_TRUE(catches_a_tenth(2, 600e6, 0.02));
    EXPECT_FALSE(catches_a_tenth(2, 600e6, 0.1));
    EXPECT_FALSE(catches_a_tenth(1, 600e6, 0.002));
}

TEST(Compare, OneStallDoesNotHideALoss) {
    Record stalled = on_a_link(10.6e9);
    stalled.measurements[0].samples[0].wall *= 10;
    EXPECT_TRUE(contrast_of(on_a_link(11.8e9), stalled).fails());
}

TEST(Compare, ManySizesRaiseNoMoreFalseAlarmsThanOne) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> noise(0, 0.15);
    const auto sweep = [&] {
        Record record = run_on(local_cluster("shm", 2), {});
        for (unsigned size = 1; size <= 25; ++size) add_run(record, 1e9 * noise(random), 1_KiB * size);
        return record;
    };
    int alarms = 0;
    for (int trial = 0; trial < 400; ++trial) alarms += contrast_of(sweep(), sweep()).fails() ? 1 : 0;
    EXPECT_LE(alarms, 400 / 20);
}

TEST(Compare, LatenciesCompareTimes) {
    const auto pingpong = [](double seconds) {
        Record record = on_a_link(8 / seconds);
        record.measurements[0].plan.workload = Workload::pingpong;
        record.measurements[0].timings.seconds.add(seconds);
        return record;
    };
    const Comparison comparison = only_comparison(pingpong(2e-6), pingpong(4e-6));
    EXPECT_NEAR(comparison.ratio, 0.5, 0.005);
    EXPECT_NEAR(comparison.new_time.value().count(), 4e-6, 2e-8);
    EXPECT_FALSE(comparison.new_rate);
    EXPECT_TRUE(comparison.is_regression);
}

TEST(Compare, ListsWhatChangedAndMatchesAnyway) {
    Record before = on_a_link(10e9), after = on_a_link(5e9);
    after.measurements[0].plan.settings.depth = 4;
    before.version = "1";
    after.version = "2";
    after.request["--duration"] = "5s";
    for_each_nic(before.cluster, [](Nic& nic) { nic.firmware = "28.1"; });
    for_each_nic(after.cluster, [](Nic& nic) { nic.firmware = "28.2"; });
    after.cluster.hosts[1].nics[0].ports[0].mtu = 1024;
    after.cluster.hosts[0].name = "spare";
    EXPECT_THAT(changes_of(contrast_of(before, after)),
                ElementsAre("settings: depth 1 > 4", "settings: --duration not given > 5s",
                            "topology: host host0 > spare", "topology: nic0 MTU (host1) 4096 > 1024",
                            "versions: wiregap 1 > 2", "versions: nic0 firmware 28.1 > 28.2"));
    EXPECT_THAT(changes_of(contrast_of(before, before)), IsEmpty());
}

TEST(Compare, ASettingThatTellsRowsApartMustAgree) {
    const auto at_depths = [](unsigned first, unsigned second) {
        Record record = run_on(roce_cluster(2, 1, 1), {});
        for (const unsigned depth : {first, second}) add_run(record, depth * 1e9).plan.settings.depth = depth;
        return record;
    };
    const RecordComparison contrast = contrast_of(at_depths(8, 2), at_depths(2, 4));
    ASSERT_EQ(contrast.comparisons.size(), 1);
    EXPECT_EQ(contrast.comparisons[0].label, "depth 2");
    EXPECT_EQ(contrast.comparisons[0].ratio, 1);
    EXPECT_THAT(contrast.only_old, ElementsAre(HasSubstr("depth 8")));
    EXPECT_THAT(contrast.only_new, ElementsAre(HasSubstr("depth 4")));
}

TEST(Compare, EnginesMatchThoughTheirDepthChanged) {
    const auto engines = [](unsigned depth) {
        Record record = run_on(local_cluster("none", 1), {});
        for (const Engine engine : {Engine::sync, Engine::uring}) {
            Plan& plan = add_run(record, 1e9).plan;
            plan.workload = Workload::disk_read;
            plan.disk = {engine};
            plan.settings.depth = engine == Engine::sync ? 1 : depth;
        }
        return record;
    };
    const RecordComparison contrast = contrast_of(engines(8), engines(32));
    EXPECT_EQ(contrast.comparisons.size(), 2);
    EXPECT_THAT(changes_of(contrast),
                ElementsAre("settings: depth (disk-read of 1 MiB, engine uring) 8 > 32"));
}

TEST(Compare, FiguresThatMeanOtherThingsDoNotMatch) {
    const auto changed = [](auto change) {
        Record record = on_a_link(10e9);
        change(record.measurements[0].plan);
        return record;
    };
    expect_no_match(on_a_link(10e9), changed([](Plan& plan) { plan.size = 2_MiB; }),
                    "new has write of 2 MiB");
    expect_no_match(on_a_link(10e9), changed([](Plan& plan) { plan.workload = Workload::read; }), "has read");
    expect_no_match(on_a_link(10e9), changed([](Plan& plan) { plan.pairs.push_back({1, 0}); }), "both ways");
    expect_no_match(on_a_link(10e9), run_on(roce_cluster(4, 1, 1), {10e9}), "ranks 4");
    expect_no_match(on_a_link(10e9), Record{}, "new has no figure");
}

TEST(Compare, ADiagnosisCountsByItsWorkloadAtWhateverSizeItsPilotChose) {
    const auto diagnosed = [](double rate, Bytes size) {
        Record record = on_a_link(12e9);
        record.diagnosis.emplace().plan = add_run(record, rate, size).plan;
        for (Measurement& rung : record.measurements) rung.role = "a rung";
        return record;
    };
    Record before = diagnosed(10e9, 8_MiB), after = diagnosed(5e9, 4_MiB);
    EXPECT_NEAR(only_comparison(before, after).ratio, 0.5, 1e-9);
    EXPECT_THAT(changes_of(contrast_of(before, after)), ElementsAre("settings: size 8 MiB > 4 MiB"));
    after.request["--size"] = "4M";
    expect_no_match(before, after, "write of 4 MiB");
    after.diagnosis.reset();
    after.error = "rank 1 died";
    expect_no_match(before, after, "new has no figure, and ended early (rank 1 died)");
}

TEST(Compare, ABrokenNewRunFailsAndABrokenOldOneIsNamed) {
    Record cut = on_a_link(10e9), wrong = on_a_link(10e9);
    cut.error = "interrupted";
    wrong.measurements[0].verified = false;
    for (const auto& [broken, words] :
         {std::pair(cut, "ended early (interrupted)"), {wrong, "had wrong data"}}) {
        const RecordComparison forth = contrast_of(on_a_link(10e9), broken),
                               back = contrast_of(broken, on_a_link(10e9));
        EXPECT_TRUE(forth.fails());
        EXPECT_THAT(forth.summary, HasSubstr(std::string("The new run ") + words));
        EXPECT_FALSE(back.fails());
        EXPECT_THAT(back.summary, HasSubstr(std::string("The old run ") + words));
    }
    EXPECT_EQ(only_comparison(wrong, on_a_link(5e9)).result, Outcome::inconclusive);
}

TEST(Compare, EveryToolsFiguresAreTheSameAsThemselves) {
    std::size_t compared = 0;
    for (const std::string& tool : sampled_tools()) {
        const Record record = pasted(sample(tool));
        if (record.reports.empty()) continue;
        const RecordComparison contrast = contrast_of(record, record);
        for (const Comparison& comparison : contrast.comparisons)
            EXPECT_EQ(comparison.result, Outcome::same) << tool;
        EXPECT_THAT(contrast.only_old, IsEmpty()) << tool;
        EXPECT_THAT(contrast.differences, IsEmpty()) << tool;
        ++compared;
    }
    EXPECT_GE(compared, 13);
}

TEST(Compare, TextShowsAPlainLossAndNoSmallOne) {
    const Record before = pasted(sample("perftest"));
    EXPECT_TRUE(contrast_of(before, pasted(perftest_at("20000.00"))).fails());
    const Comparison small = only_comparison(before, pasted(perftest_at("21700.00")));
    EXPECT_EQ(small.result, Outcome::inconclusive);
    EXPECT_THAT(small.why, HasSubstr("one sample"));
}

TEST(Compare, TextThatEndsInAnErrorFails) {
    const std::string text = sample("perftest");
    const std::string error = "Completion with error at client\nFailed status 12: wr_id 0 syndrom 0x81\n";
    EXPECT_THAT(contrast_of(pasted(text), pasted(text + error)).faults,
                ElementsAre(HasSubstr("had an error")));
}

TEST(Compare, RunsInOneTextAreItsSamples) {
    const Record before = pasted(perftest_at("23000.00") + perftest_at("23010.00") + perftest_at("22990.00"));
    const Record after = pasted(perftest_at("21600.00") + perftest_at("21610.00") + perftest_at("21590.00"));
    const Comparison comparison = only_comparison(before, after);
    EXPECT_NEAR(comparison.ratio, 21600.0 / 23000, 1e-9);
    EXPECT_TRUE(comparison.is_regression);
}

TEST(Compare, ARoundedFigureAccusesNobody) {
    const auto in_gigabits = [](const std::string& rate) {
        return pasted(with(perftest_at(rate), "MB/sec", "Gb/sec"));
    };
    EXPECT_FALSE(contrast_of(in_gigabits("0.03"), in_gigabits("0.02")).fails());
    EXPECT_TRUE(contrast_of(in_gigabits("30.00"), in_gigabits("20.00")).fails());
}

TEST(Compare, TextMeetsARecordInLikeUnits) {
    const RecordComparison contrast = contrast_of(pasted(sample("perftest")), on_a_link(11500 * 0x1p20));
    EXPECT_NEAR(contrast.comparisons.at(0).ratio, 0.5, 1e-9);
    EXPECT_THAT(changes_of(contrast), Contains("settings: depth 128 > 1"));

    Record allreduce = run_on(roce_cluster(4, 1, 1), {0x1p20 / 120e-6});
    allreduce.measurements[0].plan.workload = Workload::allreduce;
    allreduce.measurements[0].plan.pairs.clear();
    const RecordComparison collective = contrast_of(pasted(sample("nccl-tests")), allreduce);
    EXPECT_NEAR(collective.comparisons.at(0).ratio, 1, 1e-9);
    EXPECT_EQ(collective.only_old.size(), 2);
}

// Every host sends to each of the next `partners`.
Record scanned(unsigned hosts, unsigned partners, auto rate_of) {
    Record record;
    record.cluster = roce_cluster(hosts, 1, 1);
    Scan& scan = record.scan.emplace(Scan{.size = 1_MiB});
    for (unsigned from = 0; from < hosts; ++from) {
        scan.ports.push_back({from, "nic0"});
        for (unsigned step = 1; step <= partners; ++step) {
            const Edge edge{from, (from + step) % hosts};
            const double rate = rate_of(edge);
            scan.tests.push_back(
                {.ports = edge, .rates = {rate * 0.999, rate, rate * 1.001}, .ceiling = ByteRate{12e9}});
        }
    }
    return record;
}

std::vector<std::string> regressions_in(const RecordComparison& contrast) {
    std::vector<std::string> labels;
    for (const Comparison& comparison : contrast.comparisons)
        if (comparison.is_regression) labels.push_back(comparison.label);
    return labels;
}

TEST(Compare, AScansDirectionsGoByNameWhereNamesAreUnique) {
    Record before = scanned(3, 2, [](Edge edge) { return edge.from == 0 ? 10e9 : 12e9; });
    Record after = scanned(3, 2, [](Edge edge) { return edge.from == 2 ? 10e9 : 12e9; });
    std::swap(after.cluster.hosts[0].name, after.cluster.hosts[2].name);
    EXPECT_FALSE(contrast_of(before, after).fails());
    for (Host& host : after.cluster.hosts) host.name = "localhost";
    EXPECT_THAT(regressions_in(contrast_of(before, after)),
                ElementsAre("rank 2 to rank 0", "rank 2 to rank 1"));
}

TEST(Compare, ADirectionThatNowFailsIsARegression) {
    const Record whole = scanned(3, 2, [](Edge /*edge*/) { return 12e9; });
    Record broken = whole;
    std::vector<PairTest>& tests = broken.scan.value().tests;
    tests[0] = {.ports = {0, 1}, .failure = "no answer"};
    tests.push_back({.ports = {1, 0}, .purpose = Purpose::suspect, .rates = {1e9}});
    EXPECT_THAT(regressions_in(contrast_of(whole, broken)), ElementsAre("host0 nic0 to host1 nic0"));
    EXPECT_THAT(contrast_of(broken, whole).only_new, ElementsAre(HasSubstr("host0 nic0 to host1 nic0")));
    Record bereft = whole;
    bereft.scan.value().lost = {{2, "killed"}};
    EXPECT_THAT(contrast_of(whole, bereft).faults, ElementsAre("lost 1 rank"));
}

TEST(Compare, ADirectionThatItsScanClearedIsNoRegression) {
    const Record whole = scanned(3, 2, [](Edge /*edge*/) { return 12e9; });
    Record stalled = scanned(3, 2, [](Edge edge) { return edge == Edge{0, 1} ? 6e9 : 12e9; });
    std::vector<PairTest>& tests = stalled.scan.value().tests;
    tests.push_back(whole.scan.value().tests[0]);
    tests.back().purpose = Purpose::suspect;
    EXPECT_FALSE(contrast_of(whole, stalled).fails());
    tests.push_back(tests[0]);
    tests.back().purpose = Purpose::replay;
    EXPECT_TRUE(contrast_of(whole, stalled).fails());
}

TEST(Compare, APortThatIsGoneFailsAndAHostThatWasLeftOutDoesNot) {
    const auto steady = [](Edge /*edge*/) { return 12e9; };
    const Record whole = scanned(4, 2, steady);
    Record fewer = scanned(3, 2, steady);
    EXPECT_FALSE(contrast_of(whole, fewer).fails());
    fewer.cluster = whole.cluster;
    fewer.scan.value().down = {{3, "nic0"}};
    EXPECT_THAT(contrast_of(whole, fewer).faults, ElementsAre("has 1 port fewer on host3"));
}

TEST(Compare, ALossOfEveryFigureDoesNotHideInTheirNumber) {
    const auto at = [](double rate) {
        Record record = scanned(100, 50, [&](Edge /*edge*/) { return rate; });
        for (PairTest& test : record.scan.value().tests) test.ceiling.reset();
        return record;
    };
    EXPECT_TRUE(contrast_of(at(12e9), at(10.7e9)).fails());
}

TEST(Compare, ATextThatCrashedFails) {
    const std::string text = sample("nccl-tests");
    EXPECT_THAT(
        contrast_of(pasted(text), pasted(text + "gpu1: Test NCCL failure common.cu:958 'internal error'\n"))
            .faults,
        ElementsAre("had an error (Test NCCL failure)"));
}

TEST(Compare, FindsOneSlowDirectionAmongAQuarterOfAMillion) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> noise(0, 0.03);
    const Record before = scanned(1000, 250, [&](Edge /*edge*/) { return 11e9 * noise(random); });
    const Record after = scanned(1000, 250, [&](Edge edge) {
        return edge == Edge{7, 9} ? 6e9 : 11e9 * noise(random);
    });
    const Record record = compare_records({"old", before}, {"new", after}, 0.05);
    EXPECT_THAT(regressions_in(record.contrast.value()), ElementsAre("host7 nic0 to host9 nic0"));
    const std::string text = render_comparison(record, {});
    EXPECT_THAT(text, HasSubstr("and 249960 more"));
    EXPECT_LT(text.find("host7 nic0 to host9 nic0"), 300);
}

TEST(Compare, ItsRecordOpensAgainAndItsNamesStayText) {
    Record after = on_a_link(5e9);
    after.cluster.hosts[0].name = "\x1b[2J";
    after.error = "\x1b[2J";
    const Record record = compare_records({"\x1b[2J", on_a_link(10e9)}, {"new", after}, 0.05);
    const Record opened = open_record(to_json_text(record));
    EXPECT_EQ(to_json_text(opened), to_json_text(record));
    EXPECT_EQ(opened.cluster.hosts.size(), 4);
    EXPECT_EQ(render_comparison(opened, {}).find('\x1b'), std::string::npos);
}

TEST(Statistics, NormalBoundsAreThoseOfTheTables) {
    EXPECT_NEAR(normal_bound(0.025), 1.95996, 1e-5);
    EXPECT_NEAR(normal_bound(1e-7), 5.19934, 1e-5);
}

}  // namespace wiregap::comparing

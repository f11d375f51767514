#include <gmock/gmock.h>

#include "readers/saved.hpp"
#include "render/terminal.hpp"
#include "support/large_scan.hpp"

namespace wiregap {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

auto unless(auto is_faulty, double share) {
    return [=](Edge pair, const PairSet& /*all*/) { return is_faulty(pair) ? share : 1.0; };
}

bool touches(Edge pair, unsigned port) { return pair.from == port || pair.to == port; }

TEST(Scan, MeetsEveryPairOnceInTheFewestRounds) {
    for (unsigned hosts = 2; hosts <= 13; ++hosts) {
        SimulatedScan job(roce_cluster(hosts, 1, 1));
        const Scan& scan = job.run();
        std::multiset<Edge> met;
        for (const PairTest& test : scan.tests)
            if (test.purpose == Purpose::survey) met.insert(test.ports);
        EXPECT_EQ(met.size(), hosts * (hosts - 1));
        EXPECT_EQ(std::set(met.begin(), met.end()).size(), met.size());
        EXPECT_EQ(scan.rounds, hosts - 1 + hosts % 2);
        EXPECT_EQ(scan.pairs_tried, scan.pairs);
        EXPECT_THAT(job.record.findings, IsEmpty());
    }
}

TEST(Scan, SampledRoundsNeverRepeatAPair) {
    const SimulatedScan job(roce_cluster(6, 4, 4));
    SurveySchedule schedule(job.record.cluster, job.scan());
    schedule.sample();
    std::set<Edge> met;
    for (unsigned round = 0; round < schedule.rounds(); ++round)
        for (const PairSet& turn : schedule.round(round))
            for (const Edge pair : turn) EXPECT_TRUE(met.insert(pair).second);
    EXPECT_EQ(met.size(), 6 * 5 / 2 * 4 * 4);
}

TEST(Scan, NamesASlowSenderOrReceiverAlone) {
    for (const unsigned hosts : {3U, 4U, 8U, 33U}) {
        for (const double share : {0.9, 0.3}) {
            for (const std::string way : {"sends", "receives"}) {
                SimulatedScan job(roce_cluster(hosts, 1, 1));
                job.share =
                    unless([&](Edge pair) { return (way == "sends" ? pair.from : pair.to) == 1; }, share);
                EXPECT_THAT(job.run().exclude, ElementsAre("host1"));
                ASSERT_THAT(job.accused(), ElementsAre("slow-node-or-link: 1")) << hosts;
                EXPECT_THAT(job.record.findings[0].evidence, HasSubstr("nic0 on host1 (rank 1) " + way));
            }
        }
    }
}

TEST(Scan, NamesTheOneSlowNicOfARankThatDrivesSeveral) {
    for (const unsigned hosts : {2U, 5U}) {
        SimulatedScan job(roce_cluster(hosts, 4, 1));
        job.share = unless([](Edge pair) { return touches(pair, 6); }, 0.5);
        job.run(40);
        ASSERT_THAT(job.accused(), ElementsAre("slow-node-or-link: 1"));
        EXPECT_THAT(job.record.findings[0].evidence,
                    testing::ContainsRegex("^nic2 on host1 .* sends .* receives"));
    }
}

TEST(Scan, TellsASlowPairFromItsPorts) {
    SimulatedScan job(roce_cluster(8, 1, 1));
    job.share = unless([](Edge pair) { return pair == Edge{2, 5}; }, 0.9);
    EXPECT_THAT(job.run().exclude, IsEmpty());
    ASSERT_THAT(job.accused(), ElementsAre("slow-node-or-link: 2 5"));
    EXPECT_THAT(job.record.findings[0].evidence, HasSubstr("route"));
}

TEST(Scan, TwoHostsCannotTellSenderFromReceiver) {
    SimulatedScan job(roce_cluster(2, 1, 1));
    job.share = unless([](Edge pair) { return pair.from == 1; }, 0.5);
    EXPECT_THAT(job.run().exclude, IsEmpty());
    ASSERT_THAT(job.accused(), ElementsAre("slow-node-or-link: 0 1"));
    EXPECT_THAT(job.record.findings[0].evidence, HasSubstr("cannot be told apart"));
}

TEST(Scan, FindsTwoFaultsAtOnce) {
    SimulatedScan job(roce_cluster(8, 1, 1));
    job.share = [](Edge pair, const PairSet&) {
        return touches(pair, 1) && touches(pair, 4) ? 0 : pair.to == 6 ? 0.9 : 1;
    };
    job.run();
    EXPECT_THAT(job.accused(), ElementsAre("unreachable-paths: 1 4", "slow-node-or-link: 6"));
}

TEST(Scan, ASharedUplinkAccusesNoHost) {
    // The first has a switch for each half; the second has a quarter of the hosts behind a poor uplink.
    for (const auto& [hosts, behind] : {std::pair(8U, 4U), {64U, 16U}}) {
        SimulatedScan job(roce_cluster(hosts, 1, 1));
        job.share = [behind = behind](Edge pair, const PairSet& all) {
            const auto way = [&](Edge edge) { return int{edge.from < behind} - int{edge.to < behind}; };
            return way(pair) == 0 ? 1 : 1.0 / static_cast<double>(std::ranges::count(all, way(pair), way));
        };
        EXPECT_THAT(job.run().exclude, IsEmpty());
        EXPECT_THAT(job.accused(), ElementsAre("shared-bottleneck:"));
    }
}

TEST(Scan, SeesABottleneckThatSlowsAllPairsAlike) {
    SimulatedScan job(roce_cluster(8, 1, 1));
    job.share = [](Edge, const PairSet& all) { return 1 / real(all.size()); };
    job.run();
    EXPECT_THAT(job.accused(), ElementsAre("shared-bottleneck:"));
}

TEST(Scan, AClusterThatIsSlowEverywhereAccusesNoHost) {
    SimulatedScan job(roce_cluster(8, 1, 1));
    job.share = [](Edge, const PairSet&) { return 0.8; };
    job.run();
    EXPECT_THAT(job.accused(), ElementsAre("link-rate-low:"));
}

TEST(Scan, NoiseAccusesNobody) {
    for (std::uint64_t seed = 0; seed < 120; ++seed) {
        SimulatedScan job(roce_cluster(8, 1, 1));
        job.seed = seed;
        job.noise = job.noise_of_a_connection = std::array{0.02, 0.05, 0.15}.at(seed % 3);
        job.run();
        EXPECT_THAT(job.accused(), IsEmpty()) << seed;
    }
}

TEST(Scan, NamesAPortThatReachesNobodyAndStopsWaitingForIt) {
    for (const double from : {0.0, 0.5}) {
        SimulatedScan job(roce_cluster(12, 1, 1));
        job.share = unless([&](Edge pair) { return touches(pair, 7) && job.scan().rounds >= 11 * from; }, 0);
        EXPECT_THAT(job.run(30).exclude, ElementsAre("host7"));
        EXPECT_THAT(job.accused(), ElementsAre("unreachable-paths: 7"));
        if (from == 0) {
            EXPECT_EQ(job.scan().pairs - job.scan().pairs_tried, 11 - 3);
        }
    }
}

TEST(Scan, ADividedNetworkExcludesNobody) {
    SimulatedScan job(roce_cluster(40, 1, 1));
    job.share = unless([](Edge pair) { return (pair.from < 20) != (pair.to < 20); }, 0);
    EXPECT_THAT(job.run(120).exclude, IsEmpty());
    ASSERT_EQ(job.accused().size(), 1);
    EXPECT_THAT(job.record.findings[0].evidence, HasSubstr("400 pairs cannot talk"));
}

TEST(Scan, RailsThatAreApartAreANoteAndHideNoSlowNic) {
    for (const unsigned ranks_a_host : {1U, 4U}) {
        SimulatedScan job(roce_cluster(4, 4, ranks_a_host));
        job.share = [](Edge pair, const PairSet&) {
            return pair.from % 4 != pair.to % 4 ? 0 : pair.from == 9 ? 0.8 : 1;
        };
        EXPECT_THAT(job.run(60).exclude, ElementsAre("host2"));
        EXPECT_THAT(job.accused(),
                    ElementsAre(ranks_a_host == 1 ? "slow-node-or-link: 2" : "slow-node-or-link: 9"));
    }
}

TEST(Scan, ALostRankAccusesNoPartner) {
    SimulatedScan job(roce_cluster(8, 1, 1));
    job.deaths[3] = Seconds{4};
    EXPECT_THAT(job.run().exclude, ElementsAre("host3"));
    EXPECT_THAT(job.accused(), ElementsAre("rank-lost: 3"));
    EXPECT_EQ(job.scan().rounds, 7);
}

TEST(Scan, KeepsPortsThatAreDownOrSlowAndListsOddHosts) {
    Cluster cluster = roce_cluster(4, 2, 2);
    for_each_nic(cluster, [](Nic& nic) { nic.firmware = "28.39"; });
    cluster.hosts[0].nics[0].ports[0].active = false;
    cluster.hosts[1].nics[1].ports[0].rate = gigabits(50);
    cluster.hosts[2].nics[0].firmware = "28.35";
    cluster.hosts[2].nics[1].ports[0].mtu = 1024;
    cluster.hosts[3].nics.pop_back();
    SimulatedScan job(cluster);
    EXPECT_EQ(job.run().ports.size(), 6);
    EXPECT_THAT(job.accused(), ElementsAre("unreachable-paths: 0"));
    std::string notes;
    for (const Finding& finding : job.record.findings) notes += finding.evidence;
    for (const char* words :
         {"nic0 on host0 (rank 0) is down", "50.0 Gb/s for nic1 on host1", "28.35 for nic0 on host2",
          "1024 for nic1 on host2", "1 port and 0 GPUs for host3"})
        EXPECT_THAT(notes, HasSubstr(words));
}

TEST(Scan, LosingEveryOtherHostExcludesNone) {
    SimulatedScan job(roce_cluster(4, 1, 1));
    for (const unsigned rank : {1U, 2U, 3U}) job.deaths[rank] = Seconds{1};
    EXPECT_THAT(job.run().exclude, IsEmpty());
    ASSERT_THAT(job.accused(), ElementsAre("rank-lost: 1 2 3"));
    EXPECT_THAT(job.record.findings[0].evidence, HasSubstr("its own, host0"));
}

TEST(Scan, AHostThatIsCabledOnOtherPortsIsSound) {
    Cluster cluster = roce_cluster(4, 2, 1);
    for (unsigned host = 0; host < 4; ++host)
        cluster.hosts[host].nics[host == 2 ? 0 : 1].ports[0].active = false;
    SimulatedScan job(cluster);
    EXPECT_EQ(job.run().ports.size(), 4);
    EXPECT_THAT(job.accused(), IsEmpty());
}

TEST(Scan, APortGoesToARankThatIsBoundNearIt) {
    Cluster cluster = roce_cluster(2, 4, 4);
    for (unsigned rank = 0; rank < 8; ++rank) {
        cluster.ranks[rank].cpus = rank % 2 == 0 ? "0-7" : "8-15";
        cluster.hosts[rank / 4].nics[rank % 4].cpus = rank % 4 < 2 ? "0-7" : "8-15";
    }
    const SimulatedScan job(cluster);
    std::set<unsigned> ranks;
    for (const ScanPort& port : job.scan().ports) {
        EXPECT_EQ(cluster.port(port.rank, port.device).nic->cpus, cluster.ranks[port.rank].cpus);
        ranks.insert(port.rank);
    }
    EXPECT_EQ(ranks.size(), 8);
}

TEST(Scan, AFailureIsTriedAgainThoughTheBudgetIsSpent) {
    SimulatedScan job(roce_cluster(4, 1, 1));
    int tries = 0;
    job.share = [&](Edge, const PairSet&) { return tries++ == 0 ? 0.0 : 1.0; };
    job.run(1);
    EXPECT_THAT(job.accused(), IsEmpty());
    EXPECT_EQ(job.scan().retest_rounds, 1);
}

TEST(Scan, ASuspicionThatIsLeftOpenIsInconclusive) {
    for (const double budget : {0.5, 20.0}) {
        SimulatedScan job(roce_cluster(4, 1, 1));
        job.share = unless([](Edge pair) { return pair.from == 1; }, 0.5);
        EXPECT_EQ(job.run(budget).is_conclusive, budget > 1);
    }
}

TEST(Scan, FindsTheFaultsOfAThousandHostsWithinThirtyRounds) {
    SimulatedScan job(roce_cluster(1024, 8, 8));
    plant_in_a_large_cluster(job);
    const Scan& scan = job.run();
    EXPECT_LE(scan.rounds + scan.retest_rounds, 30);
    EXPECT_THAT(job.accused(),
                testing::UnorderedElementsAre("slow-node-or-link: 800 801 802 803 804 805 806 807",
                                              "unreachable-paths: 1600 1601 1602 1603 1604 1605 1606 1607",
                                              "rank-lost: 2400 2401 2402 2403 2404 2405 2406 2407",
                                              "slow-node-or-link: 3203", "slow-node-or-link: 4005",
                                              "unreachable-paths: 4806"));
    EXPECT_THAT(scan.exclude, ElementsAre("host100", "host200", "host300", "host400", "host500", "host600"));
    EXPECT_THAT(scan.summary, testing::ContainsRegex("99.[0-9]% of the 33550336 pairs were not tried"));
    EXPECT_LT(render_scan(job.record, {}).size(), 10'000);
}

TEST(Scan, ItsRecordOpensWhole) {
    SimulatedScan job(roce_cluster(5, 2, 1));
    job.share = [](Edge pair, const PairSet&) {
        return touches(pair, 0) && touches(pair, 4) ? 0 : pair.to == 3 ? 0.5 : 1;
    };
    job.run();
    const std::string saved = to_json_text(job.record);
    const Record opened = open_record(saved);
    EXPECT_EQ(to_json_text(opened), saved);
    EXPECT_EQ(render_scan(opened, {}), render_scan(job.record, {}));
    std::string damaged = saved;
    damaged.insert(damaged.find("\"to_port\":") + 10, "9");
    EXPECT_THROW(open_record(damaged), UsageError);
}

}  // namespace
}  // namespace wiregap

#include "analysis/catalogue.hpp"
#include "job/coordinator.hpp"
#include "job/repeats.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/requests.hpp"

namespace wiregap {
namespace {

// A hundred iterations that each take 1 ms once all have entered. The hosts' clocks are far apart.
class Skew : public testing::Test {
protected:
    Measurement measure(Seconds delay, const std::function<unsigned(unsigned)>& late_rank,
                        const char* workload = "allreduce") {
        std::vector<Answer> answers(4);
        const Seconds period = Seconds{1e-3} + delay;
        for (unsigned rank = 0; rank < 4; ++rank) {
            Answer& answer = answers[rank];
            answer.start = Seconds{1000.0 * cluster.ranks[rank].host};
            answer.end = answer.start + 100 * period;
            answer.lining_up = barrier;
            answer.cpu_load = rank == 3 ? last_ranks_load : 1;
            for (unsigned i = 0; i < 100; ++i) {
                const Seconds late = rank == late_rank(i) ? delay : Seconds{};
                answer.entries.push_back(i * period + late);
                answer.operation_times.push_back(period - late);
            }
        }
        const Plan plan = plan_of(std::string(workload) + " -s 4M", cluster);
        Repeat repeat = combine_times(plan, cluster, answers);
        repeat.sample.operations = 100;
        repeat.sample.bytes = plan.size * 100;
        Measurement measurement{.plan = plan};
        measurement.add(repeat);
        return measurement;
    }

    std::vector<unsigned> accused(const Measurement& measurement) const {
        Record record;
        record.cluster = cluster;
        record.measurements = {measurement};
        const Result ruling = check(*find_cause("rank-skew"), record);
        return std::holds_alternative<Finding>(ruling) ? std::get<Finding>(ruling).ranks
                                                       : std::vector<unsigned>();
    }

    static unsigned always_2(unsigned /*iteration*/) { return 2; }

    Cluster cluster = roce_cluster(4, 1, 1);
    double last_ranks_load = 1;
    Seconds barrier{};
};

TEST_F(Skew, WaitingForALateRankIsSetApartFromTransfer) {
    const Measurement m = measure(Seconds{3e-3}, always_2);
    for (unsigned rank = 0; rank < 4; ++rank) {
        const RankTime& time = m.rank_times[rank];
        EXPECT_NEAR(m.per_iteration(time.inside - time.waiting).count(), 1e-3, 1e-9);
        EXPECT_NEAR(m.per_iteration(time.waiting).count(), rank == 2 ? 0 : 3e-3, 1e-9);
    }
    EXPECT_NEAR((m.plan.size / m.rate()).count(), 4e-3, 1e-9);
    EXPECT_THAT(accused(m), ElementsAre(2));
}

TEST_F(Skew, NobodyIsAccusedOfLittleOrOfWhatAllDo) {
    EXPECT_THAT(accused(measure(Seconds{1e-4}, always_2)), IsEmpty());
    EXPECT_THAT(accused(measure(Seconds{3e-3}, [](unsigned i) { return i % 4; })), IsEmpty());
    EXPECT_THAT(accused(measure(Seconds{3e-3}, always_2, "broadcast")), IsEmpty());
    cluster = roce_cluster(1, 4, 4);
    cluster.hosts[0].cores = 2;
    EXPECT_THAT(accused(measure(Seconds{3e-3}, always_2)), IsEmpty());
}

TEST_F(Skew, HostsAreNotComparedMoreFinelyThanTheBarrierAlignsThem) {
    barrier = Seconds{4e-3};
    EXPECT_EQ(measure(Seconds{3e-3}, always_2).mean_waiting(), Seconds{});
    EXPECT_THAT(accused(measure(Seconds{3e-3}, always_2)), IsEmpty());
}

TEST_F(Skew, ARankThatIsKeptOffItsCoreIsNamed) {
    last_ranks_load = 0.5;
    EXPECT_THAT(accused(measure(Seconds{}, always_2)), ElementsAre(3));
}

}  // namespace
}  // namespace wiregap

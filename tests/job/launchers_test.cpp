#include "job/control/launchers.hpp"

#include "analysis/catalogue.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

// From "NAME=value NAME=value".
std::vector<Launch> launches_in(const std::string& variables) {
    return find_launches(
        [all = ' ' + variables + ' '](const std::string& name) -> std::optional<std::string> {
            const std::size_t at = all.find(' ' + name + '=');
            if (at == std::string::npos) return std::nullopt;
            const std::size_t start = at + name.size() + 2;
            return all.substr(start, all.find(' ', start) - start);
        });
}

std::string srun(unsigned world, const std::string& more = "") {
    return "SLURM_PROCID=0 SLURM_JOB_ID=7 SLURM_STEP_NUM_TASKS=" + std::to_string(world) + ' ' + more + ' ';
}
std::string mpirun(unsigned world, unsigned local) {
    return "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=" + std::to_string(world) +
           " OMPI_COMM_WORLD_LOCAL_SIZE=" + std::to_string(local) + ' ';
}
std::string torchrun(unsigned world, unsigned local) {
    return "TORCHELASTIC_RUN_ID=none RANK=0 LOCAL_RANK=0 MASTER_ADDR=gpu1 MASTER_PORT=29500 WORLD_SIZE=" +
           std::to_string(world) + " LOCAL_WORLD_SIZE=" + std::to_string(local) + ' ';
}

TEST(Launchers, TheInnermostPlacesTheRank) {
    const auto launches = launches_in(srun(2) + torchrun(16, 8));
    ASSERT_EQ(launches.size(), 2);
    EXPECT_EQ(launches[0].launcher, "torchrun");
    EXPECT_EQ(launches[0].world, 16);
    EXPECT_EQ(launches_in("RANK=0 WORLD_SIZE=1 LOCAL_RANK=0 " + srun(1) + mpirun(8, 8)).at(0).launcher,
              "mpirun");
}

TEST(Launchers, ABatchScriptAndARankWithNoMasterAreNoLaunch) {
    EXPECT_THAT(launches_in("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=7"), IsEmpty());
    EXPECT_THAT(launches_in("RANK=0 WORLD_SIZE=4"), IsEmpty());
}

TEST(Launchers, NonsenseIsRefusedByName) {
    EXPECT_THAT(error_of<UsageError>([] { launches_in("SLURM_PROCID=x SLURM_STEP_NUM_TASKS=2"); }),
                HasSubstr("SLURM_PROCID"));
    EXPECT_THAT(error_of<UsageError>([] { launches_in("SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=2"); }),
                HasSubstr("only 2"));
}

TEST(Launchers, RankZeroIsOnTheFirstOfACompressedList) {
    EXPECT_EQ(first_of_hosts("gpu[01-03,07],login1"), "gpu01");
    EXPECT_EQ(first_of_hosts("a1,b[1-2]"), "a1");
    EXPECT_EQ(first_of_hosts("rack[2,4]-n[007-010].ib"), "rack2-n007.ib");
    EXPECT_EQ(first_of_hosts("node-[5]"), "node-5");
}

TEST(Launchers, JobsMeetOnPortsOfTheirOwnAndLocalOnesOnLoopback) {
    const auto place = [](const std::string& variables) {
        return bootstrap(launches_in(variables).at(0), std::nullopt, Seconds{1}).self;
    };
    const Membership first = place(srun(4, "SLURM_STEP_ID=0 SLURM_STEP_NODELIST=gpu[3-4]"));
    const Membership second = place(srun(4, "SLURM_STEP_ID=1 SLURM_STEP_NODELIST=gpu3"));
    EXPECT_EQ(first.host, "gpu3");
    EXPECT_EQ(second.host, "127.0.0.1");
    EXPECT_NE(first.port, second.port);
    EXPECT_NE(first.job_id, second.job_id);
    EXPECT_EQ(place(srun(4, "SLURM_STEP_NODELIST=cpu1,gpu3 SLURMD_NODENAME=gpu3")).host, "gpu3");
    EXPECT_EQ(place(torchrun(8, 8)).host, "127.0.0.1");
    EXPECT_EQ(place(mpirun(4, 4)).host, "127.0.0.1");
    EXPECT_EQ(place("PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2").host, "127.0.0.1");
    EXPECT_EQ(place(torchrun(16, 8)).host, "gpu1");
    EXPECT_LT(place(torchrun(16, 8)).port, 29000);
    EXPECT_THAT(error_of<UsageError>([&] { place(mpirun(4, 2)); }), HasSubstr("give --rendezvous"));
}

TEST(Launchers, SeveralJobsAreCalledOutAndOneIsNot) {
    const auto ruling = [](const std::string& variables, bool follows) -> std::string {
        Record record;
        record.cluster = roce_cluster(1, 1, 2);
        for (const Launch& launch : launches_in(variables)) record.tasks.push_back(launch);
        if (follows) record.launcher = record.tasks.at(0).launcher;
        const Result result = check(*find_cause("not-one-job"), record);
        const auto* finding = std::get_if<Finding>(&result);
        return finding != nullptr ? std::string(name(finding->severity)) : "quiet";
    };
    EXPECT_EQ(ruling(srun(4, "SLURM_STEP_NODELIST=gpu1") + mpirun(1, 1), false), "problem");
    EXPECT_EQ(ruling(srun(4) + mpirun(1, 1), false), "note");
    EXPECT_EQ(ruling(srun(2) + torchrun(8, 8), true), "problem");
    EXPECT_EQ(ruling(mpirun(4, 4), false), "problem");
    EXPECT_EQ(ruling(mpirun(4, 1), false), "note");
    EXPECT_EQ(ruling(mpirun(1, 1), false), "note");
    EXPECT_EQ(ruling(srun(2) + torchrun(16, 8), true), "quiet");
    EXPECT_EQ(ruling(srun(3) + mpirun(8, 8), true), "quiet");
    EXPECT_EQ(ruling(srun(1), false), "quiet");
    EXPECT_EQ(ruling("", false), "quiet");
}

TEST(Launchers, KubeflowHasOneRankInEachPod) {
    const std::string master = "MASTER_ADDR=job-master-0 MASTER_PORT=23456 RANK=2 ";
    for (const std::string& variables :
         {master + "WORLD_SIZE=3",
          master + "WORLD_SIZE=24 PET_NNODES=3 PET_NODE_RANK=2 PET_MASTER_ADDR=job-master-0"}) {
        const Launch launch = launches_in(variables).at(0);
        EXPECT_EQ(std::tie(launch.rank, launch.world, launch.first_host), std::tuple(2, 3, "job-master-0"));
    }
}

TEST(Launchers, KubeflowsMasterListensWhereTheOtherPodsCanReachIt) {
    const std::string master = "MASTER_ADDR=localhost RANK=0 WORLD_SIZE=2 HOSTNAME=job-master-0";
    EXPECT_EQ(launches_in(master + " KUBERNETES_SERVICE_HOST=192.0.2.1").at(0).first_host, "job-master-0");
    EXPECT_EQ(launches_in(master).at(0).first_host, "localhost");
}

}  // namespace
}  // namespace wiregap

#include "analysis/failure.hpp"

#include "support/clusters.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

Diagnosis diagnosis_of(const std::string& error) {
    Record record;
    record.cluster = with_gpus(roce_cluster(2, 1, 1), 32, Distance::one_switch);
    record.error = error;
    EXPECT_TRUE(diagnose_failure(record)) << error;
    return record.diagnosis.value_or(Diagnosis{});
}

TEST(Failure, OfNcclsStartPointsToItsSockets) {
    for (const char* error : {"rank 1 has been stuck in ncclCommInitRank for 60 s",
                              "rank 1: ncclCommInitRank: unhandled system error: Connection refused"})
        EXPECT_THAT(diagnosis_of(error).remedy, HasSubstr("NCCL_SOCKET_IFNAME"));
}

TEST(Failure, OfAGpusMemoryIsNotBlamedOnTheFabric) {
    EXPECT_THAT(diagnosis_of("rank 0: ncclAllReduce: Cuda failure 'out of memory'").remedy,
                HasSubstr("nvidia-smi"));
}

TEST(Failure, OfAQueuePairIsThePathsOnlyIfItsPeerWasSought) {
    EXPECT_EQ(diagnosis_of("rank 0: ibv_modify_qp: Connection timed out").cause, "unreachable-paths");
    EXPECT_EQ(diagnosis_of("rank 0: ncclAllReduce: ibv_modify_qp failed with error Invalid argument").cause,
              "library-error");
}

}  // namespace
}  // namespace wiregap

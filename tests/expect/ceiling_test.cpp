#include "expect/formulas.hpp"
#include "expect/path.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"
#include "support/requests.hpp"
#include "workload/session.hpp"

namespace wiregap {
namespace {

// In Gb/s, or 0 for none.
double ceiling(const std::string& line, const Cluster& cluster) {
    const Plan plan = plan_of(line, cluster);
    return in_bits(ceiling_of(cluster, plan, traffic_of(plan)).value_or(ByteRate{})).bits_per_s / 1e9;
}

TEST(Formulas, OldInfinibandRatesIncludeTheirLineCoding) {
    const auto rate = [](const char* words, bool infiniband) {
        return port_data_rate(words, infiniband).value().bits_per_s / 1e9;
    };
    EXPECT_DOUBLE_EQ(rate("40 Gb/sec (4X QDR)", true), 32);
    EXPECT_DOUBLE_EQ(rate("40 Gb/sec (4X QDR)", false), 40);
    EXPECT_DOUBLE_EQ(rate("40 Gb/sec (4X FDR10)", true), 40);
    EXPECT_NEAR(rate("56 Gb/sec (4X FDR)", true), 54.545, 0.001);
    EXPECT_DOUBLE_EQ(rate("400 Gb/sec (4X NDR)", true), 400);
    EXPECT_FALSE(port_data_rate("", true));
}

TEST(Formulas, HeadersTakeTheirShare) {
    EXPECT_DOUBLE_EQ(packet_efficiency(Framing::roce_v2_ipv4, 4096), 4096.0 / 4178);
    EXPECT_DOUBLE_EQ(packet_efficiency(Framing::roce_v2_ipv4, 1024, 1025_B), 1025.0 / (1025 + 2 * 82));
    EXPECT_DOUBLE_EQ(packet_efficiency(Framing::infiniband, 4096), 4096.0 / 4122);
    EXPECT_DOUBLE_EQ(packet_efficiency(Framing::tcp_ipv4, 1500, 8_B), 1448.0 / 1538);
}

TEST(Formulas, PcieLosesItsCodingAndItsHeaders) {
    EXPECT_NEAR(pcie_payload_rate({"", 5, 8}).bytes_per_s, 4e9 * 512 / 532, 1);
    EXPECT_NEAR(pcie_payload_rate({"", 8, 16}).bytes_per_s, 15.754e9 * 512 / 532, 1e6);
}

TEST(Ceiling, APairHasTheSlowerPortAndTheSmallerMtu) {
    Cluster cluster = roce_cluster(2, 1, 1);
    EXPECT_NEAR(ceiling("write -s 1M", cluster), 98.04, 0.01);
    EXPECT_NEAR(ceiling("write -s 1M --mtu 1024", cluster), 92.59, 0.01);
    cluster.hosts[1].nics[0] = roce_nic("nic0", gigabits(25));
    cluster.hosts[0].nics[0].ports[0].mtu = 1024;
    EXPECT_NEAR(ceiling("write -s 1M", cluster), 92.59 / 4, 0.01);
}

TEST(Ceiling, PairsAddUpOnlyOverPortsOfTheirOwn) {
    EXPECT_NEAR(ceiling("write -s 1M", roce_cluster(2, 2, 2)), 2 * 98.04, 0.02);
    EXPECT_NEAR(ceiling("write -s 1M", roce_cluster(2, 1, 2)), 98.04, 0.01);
}

TEST(Ceiling, AnAllreduceHasTheBytesOfItsAlgorithm) {
    const Cluster cluster = roce_cluster(4, 1, 1);
    EXPECT_NEAR(ceiling("allreduce -s 4M", cluster), 98.04 / 1.5, 0.01);
    EXPECT_NEAR(ceiling("allreduce -s 4M --algo naive-ring", cluster), 98.04 / 3, 0.01);
}

TEST(Ceiling, AnEdgeInsideOneDeviceIsNotHeldAgainstItsPort) {
    EXPECT_EQ(ceiling("write -s 1M", roce_cluster(1, 1, 2)), 0);
}

TEST(Ceiling, ASoftwareDeviceHasOnlyAStatedRating) {
    Cluster cluster = roce_cluster(1, 2, 2);
    for_each_nic(cluster, [](Nic& nic) { nic.software = true; });
    EXPECT_EQ(ceiling("write -s 1M", cluster), 0);
    cluster.link_rate = gigabits(1);
    EXPECT_NEAR(ceiling("write -s 1M", cluster), 0.9804, 0.0001);
}

TEST(Ceiling, TwoFunctionsOfOneCardShareItsPcieLink) {
    Cluster cluster = roce_cluster(2, 2, 2);
    for_each_nic(cluster, [](Nic& nic) { nic.pcie = {{"0000:3b:00." + nic.name.substr(3), 8, 16}}; });
    EXPECT_NEAR(ceiling("write -s 1M", cluster), 121.3, 0.1);
}

}  // namespace
}  // namespace wiregap

#include "readers/switches.hpp"

#include "scan/findings/findings.hpp"
#include "support/expect.hpp"
#include "support/simulated_scan.hpp"

namespace wiregap {
namespace {

std::string leaf_in(const std::string& text, const std::string& host, const std::string& guid = "") {
    Host own{.name = host, .machine = "", .network = "", .nics = {roce_nic("mlx5_0", gigabits(100))}};
    own.nics[0].guid = guid;
    return Switches(text).leaf_of(own, ports_of(own)[0]);
}

TEST(Switches, AreReadFromSlurmsTopology) {
    const std::string text =
        "\xef\xbb\xbf# SwitchName=old Nodes=gpu07\r\nSwitchName=a Nodes=gpu[01-03,7],r[1-2]n[08-10] "
        "LinkSpeed=1\r\n"
        "switchname=b nodes=login,\\\r\n  gpu07\r\nSwitchName=top Switches=a,b\r\n";
    for (const auto& [host, leaf] :
         {std::pair("gpu02.example.org", "a"), {"gpu7", "a"}, {"r2n10", "a"}, {"gpu07", "b"}, {"gpu2", ""}})
        EXPECT_EQ(leaf_in(text, host), leaf) << host;
}

TEST(Switches, AreReadFromIbnetdiscover) {
    const std::string text = R"(
switchguid=0xa1(a1)
Switch	65 "S-00000000000000a1"		# "MF0;leaf-1:MQM9700/U1" enhanced port 0 lid 2 lmc 0
[1]	"H-0002c90300000001"[1](2c90300000001) 		# "MT4129 ConnectX7   Mellanox Technologies" lid 5 4xNDR
[33]	"S-00000000000000a2"[33]		# "Quantum-2" lid 3 4xNDR
Switch	65 "S-00000000000000a2"		# "Quantum-2" base port 0 lid 3 lmc 0
[1]	"H-0002c90300000002"[1](2c90300000002) 		# "gpu2 mlx5_0" lid 6 4xNDR
Switch	65 "S-00000000000000a3"		# "Quantum-2" base port 0 lid 4 lmc 0
Ca	1 "H-0002c90300000002"		# "gpu2 mlx5_0"
[1](2c90300000002) 	"S-00000000000000a2"[1]		# lid 6 lmc 0 "Quantum-2" lid 3 4xNDR
)";
    EXPECT_EQ(leaf_in(text, "gpu1", "0002:c903:0000:0001"), "MF0;leaf-1:MQM9700/U1");
    EXPECT_EQ(leaf_in(text, "gpu2"), "0x00000000000000a2");
    EXPECT_EQ(leaf_in(text, "gpu3"), "");
}

TEST(Switches, ASpineIsNoLeaf) {
    EXPECT_EQ(
        leaf_in("SwitchName=top Level=1 Nodes=n[0-3] Switches=a,b\rSwitchName=a Level=0 Nodes=n[0-1]", "n1"),
        "a");
}

TEST(Switches, OtherTextAndEndlessListsAreRefused) {
    for (const char* text : {"", "NodeName=gpu1", "SwitchName=a Nodes=n[0-999999999]",
                             "SwitchName=a Nodes=n[3-1]", "SwitchName=a Nodes=n[x]"})
        EXPECT_THROW(Switches{text}, UsageError) << text;
}

// Leaves of four hosts, of which the second is slow.
struct UnderLeaves {
    UnderLeaves(unsigned hosts, auto is_slow) : scan(roce_cluster(hosts, 1, 1)) {
        for (ScanPort& port : scan.record.scan.value().ports) port.leaf = "s" + std::to_string(port.rank / 4);
        scan.share = [=](Edge pair, const auto& /*all*/) {
            return is_slow(pair.from / 4 == 1, pair.to / 4 == 1, pair) ? 0.5 : 1;
        };
        scan.run(60);
    }
    SimulatedScan scan;
};

TEST(ScanWithSwitches, TellsAnUplinkFromItsHosts) {
    for (const auto& [hosts, words] :
         {std::pair(32U, "the uplinks of switch s1"), {16, "s1"}, {8, "between switches s0 and s1"}}) {
        const UnderLeaves uplink(hosts, [](bool from, bool to, Edge) { return from != to; });
        EXPECT_THAT(uplink.scan.accused(), ElementsAre("slow-switch:")) << hosts;
        EXPECT_THAT(uplink.scan.record.findings.at(0).evidence,
                    AllOf(HasSubstr("uplinks"), HasSubstr(words)));
        EXPECT_THAT(uplink.scan.scan().exclude, IsEmpty());
    }
}

TEST(ScanWithSwitches, TellsALeafFromItsUplinks) {
    const UnderLeaves leaf(16, [](bool from, bool to, Edge) { return from || to; });
    EXPECT_THAT(leaf.scan.accused(), ElementsAre("slow-switch:"));
    EXPECT_THAT(leaf.scan.record.findings.at(0).evidence,
                AllOf(HasSubstr("Through switch s1"), HasSubstr("among themselves too")));
}

TEST(ScanWithSwitches, StillBlamesAHost) {
    const UnderLeaves host(16, [](bool, bool, Edge pair) { return pair.from == 5 || pair.from == 6; });
    EXPECT_THAT(host.scan.accused(), ElementsAre("slow-node-or-link: 5", "slow-node-or-link: 6"));
}

TEST(Incasts, AreAProblemOnlyWhereTheyLosePacketsAndRate) {
    const auto found = [](double share, std::uint64_t lost) {
        SimulatedScan scan(roce_cluster(4, 1, 1));
        scan.run();
        const ByteRate full{SimulatedScan::full_rate};
        scan.record.scan.value().incasts = {
            {0, {1, 2, 3}, full * share, full, Seconds{1}, lost, 900, Seconds{0.6}}};
        const std::vector<Finding> findings = incast_findings_of(scan.record);
        return findings.empty() ? "" : fmt::format("{} {}", name(findings[0].severity), findings[0].rule);
    };
    EXPECT_EQ(found(0.97, 0), "");
    EXPECT_EQ(found(0.97, 5000), "");
    EXPECT_EQ(found(0.4, 0), "note shared-bottleneck");
    EXPECT_EQ(found(0.4, 5000), "problem roce-loss-or-congestion");
}

}  // namespace
}  // namespace wiregap

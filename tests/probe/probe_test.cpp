#include "probe/probe.hpp"

#include "support/expect.hpp"
#include "support/sysfs.hpp"

namespace wiregap {
namespace {

class Sysfs : public FakeRoot {
protected:
    Nic completed(const std::string& name, Framing framing, bool active = true) const {
        Nic nic{name, {{.active = active, .framing = framing, .interface = is_tcp(framing) ? name : ""}}};
        Probe(root).complete(nic);
        return nic;
    }

    std::string port = "sys/class/infiniband/hca/ports/1/";
};

TEST_F(Sysfs, EveryLinkUpToTheRootIsFoundOnce) {
    std::string device = "sys/devices/pci0000:00";
    for (const auto& [address, width] :
         {std::pair("0000:00:01.0", 8U), {"0000:01:00.0", 8}, {"0000:02:08.0", 16}, {"0000:03:00.0", 16}})
        put_link(device += std::string("/") + address, "8.0 GT/s PCIe", width);
    link("sys/class/infiniband/hca/device", device);
    put(port + "rate", "200 Gb/sec (4X HDR)");

    const Nic nic = completed("hca", Framing::infiniband);
    EXPECT_FALSE(nic.software);
    EXPECT_EQ(nic.ports[0].rate.value().bits_per_s, 200e9);
    ASSERT_EQ(nic.pcie.size(), 2);
    EXPECT_EQ(std::tie(nic.pcie[0].address, nic.pcie[0].width, nic.pcie[0].gigatransfers),
              std::tuple("0000:01:00.0", 8, 8));
    EXPECT_EQ(std::tie(nic.pcie[1].address, nic.pcie[1].width, nic.pcie[1].max_gigatransfers),
              std::tuple("0000:03:00.0", 16, 16));
}

TEST_F(Sysfs, ALinkThatCannotBeIsUnknown) {
    put_link("sys/devices/pci0000:00/0000:00:05.0", "Unknown", 255);
    link("sys/class/infiniband/hca/device", "sys/devices/pci0000:00/0000:00:05.0");
    EXPECT_THAT(completed("hca", Framing::infiniband).pcie, IsEmpty());
}

TEST_F(Sysfs, APortThatIsDownHasNoRate) {
    put(port + "rate", "10 Gb/sec (4X SDR)");
    EXPECT_FALSE(completed("hca", Framing::infiniband, false).ports[0].rate);
}

TEST_F(Sysfs, RoceHasItsInterfacesSpeed) {
    put(port + "rate", "40 Gb/sec (4X QDR)");
    put(port + "gid_attrs/ndevs/0", "bond0");
    put("sys/class/net/bond0/speed", "50000");
    put("sys/class/net/bond0/bonding/slaves", "eth0 eth1");
    EXPECT_EQ(completed("hca", Framing::roce_v2_ipv4).ports[0].members, 2);
    EXPECT_EQ(completed("hca", Framing::roce_v2_ipv4).ports[0].rate.value().bits_per_s, 50e9);
}

TEST_F(Sysfs, AContainersVethDoesNotLendItsSpeedToTheHostsPortOfThatName) {
    link("sys/class/infiniband/hca/device", "sys/devices/card");
    put(port + "rate", "200 Gb/sec (4X HDR)");
    put(port + "gid_attrs/ndevs/0", "eth0");
    put("sys/class/net/eth0/speed", "10000");
    EXPECT_EQ(completed("hca", Framing::roce_v2_ipv4).ports[0].rate.value().bits_per_s, 200e9);
}

TEST_F(Sysfs, SoftRoceOnARealNicIsStillSoftware) {
    link("sys/class/infiniband/hca/device", "sys/devices/card");
    put("sys/class/infiniband/hca/parent", "eth0");
    EXPECT_TRUE(completed("hca", Framing::roce_v2_ipv4).software);
}

TEST_F(Sysfs, ABondIsHardwareAndAVethIsNot) {
    link("sys/class/net/eth0/device", "sys/devices/card");
    link("sys/class/net/bond0/lower_eth0", "sys/class/net/eth0");
    put("sys/class/net/bond0/speed", "-1");
    put("sys/class/net/veth0/speed", "10000");
    EXPECT_FALSE(completed("bond0", Framing::tcp_ipv4).software);
    EXPECT_FALSE(completed("bond0", Framing::tcp_ipv4).ports[0].rate);
    EXPECT_TRUE(completed("veth0", Framing::tcp_ipv4).software);
}

TEST_F(Sysfs, APortCountsWordsOfFourBytes) {
    put(port + "counters/port_xmit_data", "1000");
    put(port + "hw_counters/packet_seq_err", "7");
    put(port + "hw_counters/lifespan", "10");
    const Port first{.framing = Framing::infiniband};
    EXPECT_EQ(Probe(root).counters("hca", first), (Counters{{"sent_bytes", 4000}, {"packet_seq_err", 7}}));
    EXPECT_EQ(Probe(root).counter_lifespan("hca", first).count(), 0.01);
}

TEST_F(Sysfs, AnErrorCounterThatIsStuckDoesNotClearItsPort) {
    put(port + "counters/symbol_error", "65535");
    put(port + "counters/port_rcv_errors", "3");
    put(port + "counters/port_xmit_wait", "65535");
    EXPECT_EQ(Probe(root).counters("hca", {.framing = Framing::infiniband}),
              (Counters{{"port_xmit_wait", 65535}}));
}

TEST_F(Sysfs, TheRdmaPortOfASlowEthernetCardIsNoFabric) {
    link("sys/class/infiniband/hca/device", "sys/devices/card");
    put(port + "state", "4: ACTIVE");
    put(port + "link_layer", "Ethernet");
    put(port + "rate", "25 Gb/sec (1X EDR)");
    EXPECT_EQ(Probe(root).host({}).system.rdma_ports, 0);
    put(port + "link_layer", "InfiniBand");
    EXPECT_EQ(Probe(root).host({}).system.rdma_ports, 1);
}

TEST(Counters, OneThatWentBackwardsIsLeftOut) {
    EXPECT_EQ(growth({{"a", 5}, {"b", 9}}, {{"a", 8}, {"b", 2}, {"c", 1}}), (Counters{{"a", 3}}));
}

}  // namespace
}  // namespace wiregap

#include <fmt/core.h>

#include "analysis/analyse.hpp"
#include "probe/lstopo.hpp"
#include "probe/probe.hpp"
#include "render/terminal.hpp"
#include "support/expect.hpp"
#include "support/sysfs.hpp"

namespace wiregap {
namespace {

class Topology : public FakeRoot {
protected:
    // Returns its folder.
    std::string add_device(const std::string& above, const std::string& address, const char* vendor,
                           const char* kind, unsigned numa = 0) const {
        std::string folder = above + '/' + address;
        put_link(folder, "16.0 GT/s PCIe", 16);
        put(folder + "/vendor", vendor);
        put(folder + "/class", kind);
        put(folder + "/numa_node", std::to_string(numa));
        put(folder + "/config", std::string(63, '\0'));  // as without root
        link("sys/bus/pci/devices/" + address, folder);
        return folder;
    }
    void add_nic(const std::string& folder, const std::string& name, const char* rate,
                 const char* layer) const {
        const std::string home = "sys/class/infiniband/" + name;
        link(home + "/device", folder);
        put(home + "/ports/1/state", "4: ACTIVE");
        put(home + "/ports/1/rate", rate);
        put(home + "/ports/1/link_layer", layer);
        put("dev/infiniband/uverbs0", "");
    }
    // With a capability before it in the list.
    void set_acs(const std::string& address, char control) const {
        std::string config(4095, '\0');
        config.replace(0x100, 4, {'\x01', 0, '\x81', '\x14'})
            .replace(0x148, 7, {'\x0d', 0, 1, 0, '\x1f', 0, control});
        put("sys/bus/pci/devices/" + address + "/config", config);
    }

    // Each of four switches has two GPUs and two NICs. A storage NIC is on a root port of its own.
    void make_server() const {
        put("proc/cpuinfo", "flags\t: fpu sse2");
        put("sys/module/nvidia_peermem/version", "1");
        for (unsigned group = 0; group < 4; ++group) {
            const auto address = [&](unsigned bus, unsigned slot = 0) {
                return fmt::format("0000:{:02x}:{:02x}.0", 16 * group + 16 + bus, slot);
            };
            put(fmt::format("sys/devices/system/node/node{}/cpulist", group / 2), "0-15");
            const std::string port =
                add_device("sys/devices/pci" + address(0).substr(0, 7), address(0, 1), "0x8086", "0x060400");
            const std::string upstream = add_device(port, address(1), "0x1000", "0x060400");
            for (unsigned slot = 0; slot < 4; ++slot) {
                const std::string below = add_device(upstream, address(2, slot), "0x1000", "0x060400");
                const std::string folder =
                    add_device(below, address(3 + slot), slot < 2 ? "0x10de" : "0x15b3",
                               slot < 2 ? "0x030200" : "0x020700", group / 2);
                if (slot >= 2)
                    add_nic(folder, fmt::format("mlx5_{}", 2 * group + slot - 2), "200 Gb/sec (4X HDR)",
                            "InfiniBand");
            }
        }
        add_nic(add_device(add_device("sys/devices/pci0000:00", "0000:00:01.0", "0x8086", "0x060400"),
                           "0000:01:00.0", "0x15b3", "0x020700"),
                "mlx5_8", "200 Gb/sec (4X HDR)", "InfiniBand");
        add_device("sys/devices/pci0000:00", "0000:00:02.0", "0x1a03", "0x030000");  // the console
    }

    Record probed() const {
        Record record;
        record.cluster.hosts = {Probe(root).host(Probe(root).rdma_nics())};
        record.cluster.hosts[0].system.memlock = memlock;
        add_findings(record);
        return record;
    }
    std::vector<std::string> findings() const {
        std::vector<std::string> words;
        for (const Finding& finding : probed().findings)
            words.push_back(fmt::format("{} {}", name(finding.severity), finding.rule));
        return words;
    }

    Bytes memlock = unlimited;
};

TEST_F(Topology, EachGpuOfAServerGetsANicOfItsOwnSwitch) {
    make_server();
    const Record record = probed();
    const Host& host = record.cluster.hosts[0];
    ASSERT_EQ(host.gpus.size(), 8);
    for (unsigned i = 0; i < 8; ++i) EXPECT_EQ(host.gpus[i].nic, fmt::format("mlx5_{}", i));
    EXPECT_EQ(host.gpus[0].distance_to("mlx5_1"), Distance::one_switch);
    EXPECT_EQ(host.gpus[0].distance_to("mlx5_2"), Distance::numa_node);
    EXPECT_EQ(host.gpus[0].distance_to("GPU7"), Distance::system);
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_THAT(render_topology(record, {}),
                AllOf(HasSubstr("├─ 0000:12:00.0  port\n        │  └─ 0000:13:00.0  GPU0  16 GT/s x16\n"),
                      HasSubstr("NCCL_IB_HCA==mlx5_0:1,mlx5_1:1,"), Not(HasSubstr("mlx5_8:1")),
                      HasSubstr("only root can read it")));

    const Cluster cluster{.transport = "verbs", .hosts = {host}, .ranks = std::vector<Rank>(9)};
    EXPECT_EQ(default_device(cluster, 8), "mlx5_0");
}

TEST_F(Topology, AcsIsUnknownWithoutRootAndCountsOnlyOnTheWayToTheNic) {
    make_server();
    EXPECT_EQ(probed().unknown.at(0).rule, "acs-redirect");
    for (const auto& entry : fs::directory_iterator(root / "sys/bus/pci/devices"))
        set_acs(entry.path().filename(), 0x01);
    set_acs("0000:10:01.0", 0x1d);
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_THAT(probed().unknown, IsEmpty());
    set_acs("0000:22:01.0", 0x1d);
    EXPECT_THAT(probed().findings.at(0).evidence,
                HasSubstr("on 1 bridge between a GPU and its NIC: 0000:22:01.0."));
}

TEST_F(Topology, WhatIsWrongWithAServerIsFound) {
    make_server();
    put("sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN");
    put("sys/bus/pci/devices/0000:21:00.0/current_link_width", "8");
    put("sys/bus/pci/devices/0000:13:00.0/iommu_group/type", "DMA-FQ");
    put("proc/sys/kernel/numa_balancing", "1");
    put("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave");
    put("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module");
    fs::remove_all(root / "sys/module");
    fs::remove_all(root / "dev");
    memlock = 64_KiB;
    EXPECT_THAT(findings(),
                ElementsAre("problem socket-fallback", "problem gdr-off", "problem pcie-link-limit",
                            "note too-few-nics", "problem memlock-limit", "problem iommu-translation",
                            "note cpu-governor", "note numa-balancing"));
    EXPECT_EQ(probed().cluster.hosts[0].gpus[0].nic, "mlx5_1");

    put("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64");
    put("proc/sys/kernel/osrelease", "6.1.0");
    put("sys/devices/system/cpu/cpu0/cpufreq/scaling_driver", "intel_pstate");
    EXPECT_THAT(findings(),
                AllOf(Not(Contains(HasSubstr("gdr-off"))), Not(Contains(HasSubstr("cpu-governor")))));
}

TEST_F(Topology, AVmIsNotBlamedForItsIommu) {
    put("proc/cpuinfo", "flags\t: fpu hypervisor");
    for (const char* address : {"0000:00:05.0", "0000:00:06.0"})
        put(add_device("sys/devices/pci0000:00", address, "0x10de", "0x030200") + "/iommu_group/type", "DMA");
    add_nic(add_device("sys/devices/pci0000:00", "0000:00:07.0", "0x15b3", "0x020000"), "mlx5_0",
            "100 Gb/sec (4X EDR)", "Ethernet");
    EXPECT_THAT(findings(),
                ElementsAre("note vm-or-wrong-topology", "note nic-gpu-distance", "note too-few-nics"));
}

TEST_F(Topology, ALaptopHasNothingWrong) {
    const std::string gpu =
        add_device(add_device("sys/devices/pci0000:00", "0000:00:01.0", "0x8086", "0x060400"), "0000:01:00.0",
                   "0x10de", "0x030000");
    put(gpu + "/current_link_speed", "2.5 GT/s PCIe");
    put(gpu + "/iommu_group/type", "DMA");
    put("proc/sys/kernel/numa_balancing", "1");
    put("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave");
    memlock = 8_MiB;
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_THAT(render_topology(probed(), {}), HasSubstr("1 GPU, 0 RDMA NICs"));
}

TEST(Lstopo, ItsXmlGivesTheSamePairs) {
    const auto bridge = [](unsigned bus, unsigned slot, unsigned below, const std::string& inside) {
        return fmt::format(
            R"(<object type="Bridge" bridge_type="1-1" depth="1" bridge_pci="0000:[{2:02x}-{2:02x}]" pci_busid="0000:{0:02x}:{1:02x}.0" )"
            R"(pci_type="0604 [1000:c010] [0000:0000] b0" pci_link_speed="31.507692">{3}</object>)",
            bus, slot, below, inside);
    };
    std::string roots;
    for (unsigned i = 0, bus = 16; i < 8; ++i, bus += 16) {
        const std::string gpu = fmt::format(
            R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="0302 [10de:20b0] [0000:0000] a1" pci_link_speed="31.507692"/>)",
            bus + 3);
        const std::string nic = fmt::format(
            R"(<object type="PCIDev" pci_busid="0000:{:02x}:00.0" pci_type="0207 [15b3:101b] [0000:0000] 00" pci_link_speed="15.753846">)"
            R"(<object type="OSDev" name="mlx5_{}" osdev_type="3"><info name="Port1State" value="4"/><info name="Port1LID" value="0x5"/></object></object>)",
            bus + 4, 7 - i);
        roots += fmt::format(
            R"(<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{:02x}-{:02x}]">{}</object>)",
            bus, bus + 4,
            bridge(bus, 1, bus + 1,
                   bridge(bus + 1, 0, bus + 2,
                          bridge(bus + 2, 0, bus + 3, gpu) + bridge(bus + 2, 1, bus + 4, nic))));
    }
    const Host host = host_from_hwloc(fmt::format(
        R"(<?xml version="1.0"?>{2}<topology version="2.0">{2}<object type="Machine" os_index="0" {0} allowed_cpuset="0x1" allowed_nodeset="0x1">)"
        R"(<info name="HostName" value="gpu7"/><object type="NUMANode" os_index="0" {0}/><object type="PU" os_index="0" {0}/>{1}</object></topology>)",
        R"(cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1")", roots, '\n'));
    ASSERT_EQ(host.gpus.size(), 8);
    for (unsigned i = 0; i < 8; ++i) EXPECT_EQ(host.gpus[i].nic, fmt::format("mlx5_{}", 7 - i));
    EXPECT_EQ(host.name, "gpu7");
    EXPECT_EQ(host.nics.at(0).pcie.back().gigatransfers * host.nics[0].pcie.back().width, 128);
    EXPECT_THROW(host_from_hwloc("<topology><object"), UsageError);
}

}  // namespace
}  // namespace wiregap

// Which devices the user's variables give the ranks.
#include "job/devices.hpp"

#include <fstream>

#include "backend/libraries/device_variables.hpp"
#include "backend/libraries/ucx_tls.hpp"
#include "base/environment.hpp"
#include "model/device_list.hpp"
#include "scan/ports.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

std::vector<Answer> surveys_with(const Cluster& cluster, const NetworkVariables& variables) {
    std::vector<Answer> surveys;
    surveys.reserve(cluster.ranks.size());
    for (const Rank& rank : cluster.ranks)
        surveys.push_back({.host = cluster.hosts[rank.host], .variables = variables});
    return surveys;
}

// Of the two ranks on the first of two hosts with the ports nic0 to nic11.
std::vector<std::string> devices_under(const NetworkVariables& variables, const Request& request = {}) {
    Cluster cluster = roce_cluster(2, 12, 2);
    assign_devices(cluster, surveys_with(cluster, variables), request);
    return {cluster.ranks[0].device, cluster.ranks[1].device};
}

TEST(DeviceVariables, HaveTheirLibrarysSyntax) {
    EXPECT_THAT(devices_under({{"NCCL_IB_HCA", "nic1"}}), ElementsAre("nic1", "nic10"));
    EXPECT_THAT(devices_under({{"NCCL_IB_HCA", "=nic1:1"}}), ElementsAre("nic1", "nic1"));
    EXPECT_THAT(devices_under({{"NCCL_IB_HCA", "^nic0,nic1"}}), ElementsAre("nic2", "nic3"));
    EXPECT_THAT(devices_under({{"NCCL_IB_HCA", "^=nic0"}}), ElementsAre("nic1", "nic2"));
    EXPECT_THAT(devices_under({{"UCX_NET_DEVICES", "nic1:1"}}), ElementsAre("nic1", "nic1"));
    EXPECT_THAT(devices_under({{"UCX_NET_DEVICES", "eth0,nic[9-10]:1"}}), ElementsAre("nic9", "nic10"));
    EXPECT_THAT(devices_under({{"UCX_NET_DEVICES", "all"}}), ElementsAre("nic0", "nic1"));
    EXPECT_THAT(devices_under({{"OMPI_MCA_btl_openib_if_exclude", "nic0"}}), ElementsAre("nic1", "nic2"));
}

TEST(DeviceVariables, TellPortsAndSubnetsApart) {
    const Nic nic{.name = "mlx4_0", .ports = {{.number = 1}, {.number = 2, .address = "10.1.2.3"}}};
    const PortRef second{&nic, &nic.ports[1]};
    for (const char* list : {"mlx4_0", "mlx4_0:2", "mlx4_0:2:0:1", "^mlx4_0:1", "10.1.0.0/16", "0.0.0.0/0"})
        EXPECT_TRUE(selects(list, second, false)) << list;
    for (const char* list : {"mlx4", "mlx4_0:1", "10.1.0.0/24", "10.1.2.3/99", ",", "mlx4_[1-99999999999]"})
        EXPECT_FALSE(selects(list, second, false)) << list;
}

TEST(DeviceVariables, ApplyToTheirOwnLibraryAndTransport) {
    const NetworkVariables both{
        {"NCCL_IB_HCA", "=nic4"}, {"UCX_NET_DEVICES", "nic5:1"}, {"NVSHMEM_HCA_LIST", "nic6"}};
    const auto under = [&](auto member, auto value) {
        Request request;
        request.*member = value;
        return devices_under(both, request)[0];
    };
    EXPECT_EQ(devices_under(both)[0], "nic4");
    EXPECT_EQ(under(&Request::library, "mpi"), "nic5");
    EXPECT_EQ(under(&Request::transport, "nixl"), "nic5");
    EXPECT_EQ(under(&Request::library, "gloo"), "nic0");
    EXPECT_EQ(under(&Request::workload, Workload::moe), "nic6");
    EXPECT_THAT(devices_under({{"UCX_NET_DEVICES", "eth0"}}), ElementsAre("nic0", "nic1"));
    EXPECT_THAT(error_of<UsageError>([] {
                    devices_under({{"NCCL_IB_HCA", "mlx5"}});
                }),
                HasSubstr("NCCL_IB_HCA=mlx5 selects none of the active verbs devices on host0"));
}

TEST(DeviceVariables, AreReadOnEachRankAndGiveWayToTheOption) {
    Cluster cluster = roce_cluster(1, 4, 3);
    std::vector<Answer> surveys = surveys_with(cluster, {{"UCX_NET_DEVICES", "nic3:1"}});
    surveys[1].variables["UCX_NET_DEVICES"] = "nic2:1";
    surveys[2].devices = {"nic0"};
    assign_devices(cluster, surveys, {});
    EXPECT_THAT(cluster.devices(), ElementsAre("nic3", "nic2", "nic0"));
}

TEST(DeviceVariables, LeaveAGpuTheNearestSelectedPort) {
    Cluster cluster = with_gpus(roce_cluster(1, 4, 1), 32, Distance::system);
    cluster.hosts[0].gpus[0].distances["nic3"] = Distance::host_bridge;
    assign_devices(cluster, surveys_with(cluster, {{"NCCL_IB_HCA", "^nic0"}}), {});
    EXPECT_THAT(cluster.devices(), ElementsAre("nic3"));
}

TEST(DeviceVariables, OfMpiDoNotPutAGpuJobOnOnePort) {
    Cluster cluster = with_gpus(roce_cluster(1, 2, 2), 32, Distance::system);
    assign_devices(cluster, surveys_with(cluster, {{"UCX_NET_DEVICES", "nic0:1"}}), {});
    EXPECT_THAT(cluster.devices(), ElementsAre("nic0", "nic1"));
    EXPECT_THAT(devices_under({{"NCCL_IB_HCA", "nic"}, {"UCX_NET_DEVICES", "nic0:1"}}),
                ElementsAre("nic0", "nic1"));
}

TEST(DeviceVariables, ForSocketsLeaveAnRdmaRunOnItsPorts) {
    Cluster cluster = roce_cluster(2, 2, 1);
    const auto surveys = surveys_with(cluster, {{"NCCL_SOCKET_IFNAME", "eth1"}, {"NCCL_IB_HCA", "nic1"}});
    EXPECT_EQ(tcp_by_variables(surveys, {}), std::nullopt);
    assign_devices(cluster, surveys, {});
    std::vector<std::string> notes;
    note_devices(cluster, devices_of_ranks(cluster), surveys, {}, notes);
    EXPECT_THAT(notes, ElementsAre("Using nic1, as selected by NCCL_IB_HCA.",
                                   AllOf(HasSubstr("NCCL_SOCKET_IFNAME=eth1"), HasSubstr("--transport tcp")),
                                   HasSubstr("leaves out nic0.")));
}

TEST(DeviceVariables, ChooseTcpWhereTheJobWouldTakeIt) {
    const auto takes_tcp = [](const NetworkVariables& variables, const char* library, unsigned hosts = 2) {
        Request request;
        if (library != nullptr) request.library = library;
        return tcp_by_variables(surveys_with(roce_cluster(hosts, 1, 2), variables), request).has_value();
    };
    EXPECT_TRUE(takes_tcp({{"NCCL_IB_DISABLE", "1"}}, nullptr));
    EXPECT_TRUE(takes_tcp({{"GLOO_SOCKET_IFNAME", "eth1"}}, "gloo"));
    EXPECT_TRUE(takes_tcp({{"UCX_TLS", "tcp,sm,self"}}, "mpi"));
    EXPECT_FALSE(takes_tcp({{"GLOO_SOCKET_IFNAME", "eth1"}}, nullptr));
    EXPECT_FALSE(takes_tcp({{"NCCL_IB_DISABLE", "1"}}, nullptr, 1));
}

TEST(DeviceVariables, GiveAScanTheSelectedPortsThatAreCabled) {
    Record record;
    record.cluster = roce_cluster(3, 4, 1);
    record.scan.emplace(Scan{1_MiB});
    for (Host& host : record.cluster.hosts) host.nics[3].ports[0].active = false;
    record.cluster.hosts[2].nics[2].ports[0].active = false;
    const std::set<std::string> names{"nic1", "nic2", "nic3"};
    choose_ports(record, {}, {{0, names}, {1, names}, {2, names}});
    EXPECT_EQ(record.scan->ports.size(), 5);
    ASSERT_EQ(record.scan->down.size(), 1);
    EXPECT_EQ(describe(record.cluster, record.scan->down[0]), "nic2 on host2 (rank 2)");
}

TEST(UcxTls, AsksForTcpOnlyByName) {
    for (const char* list : {"tcp", "rc,tcp", "\\tcp", "rc,tcp:aux"})
        EXPECT_TRUE(ucx_tls::asks_for_tcp(list)) << list;
    for (const char* list : {"", "all", "^rc", "^tcp", "sm"})
        EXPECT_FALSE(ucx_tls::asks_for_tcp(list)) << list;
    EXPECT_EQ(ucx_tls::without_tcp("rc,tcp:aux,ud:aux"), "rc,ud:aux");
    EXPECT_EQ(ucx_tls::without_tcp("^ud"), "^ud,tcp");
    for (const char* list : {"", "all", "tcp", "^tcp"}) EXPECT_EQ(ucx_tls::without_tcp(list), "^tcp") << list;
}

TEST(NcclVariables, ThoseOfItsFileAreTakenBackByAValue) {
    const std::string path = testing::TempDir() + "wiregap-nccl-" + std::to_string(getpid());
    std::ofstream(path) << "NCCL_ALGO=Tree\nNCCL_MAX_NCHANNELS=2\n";
    set_environment("NCCL_CONF_FILE", path);
    EXPECT_EQ(value_in(nccl_tuning_variables(), "NCCL_MAX_NCHANNELS"), "2");
    EXPECT_EQ(value_that_unsets("NCCL_ALGO"), "^");
    EXPECT_EQ(value_that_unsets("NCCL_MAX_NCHANNELS"), "");
    EXPECT_EQ(value_that_unsets("NCCL_PROTO"), std::nullopt);
    unset_environment("NCCL_CONF_FILE");
    unlink(path.c_str());
}

}  // namespace
}  // namespace wiregap

#pragma once

// What other tools printed, in wiregap's units.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "base/units.hpp"

namespace wiregap {

struct Row {
    std::string label{};  // what tells it from the other rows, beside its size
    std::optional<Bytes> bytes{};
    std::optional<ByteRate> rate{}, bus{}, wire{}, ceiling{};
    std::optional<double> ops{};
    std::optional<Seconds> min{}, p50{}, p99{}, max{}, mean{};
    std::optional<bool> verified{};
    std::optional<unsigned> from{}, to{};
    bool warmup = false;
    std::map<std::string, double> more{};  // by the keys of the JSON record

    std::optional<double> extra(const std::string& key) const;
};

// One run of one tool.
struct Report {
    std::string source;
    std::string workload{};
    std::optional<unsigned> ranks{}, nodes{};
    std::string unit{};     // of its rates, as printed
    double unit_bytes = 0;  // what one of those really is, in bytes a second
    std::map<std::string, std::string> settings{};
    std::vector<Row> rows{};
    std::optional<Row> summary{};  // the figure to believe, where that is not the fastest row

    // The summary, or the fastest row that is no warm-up, or without rates the quickest.
    const Row* best() const;
    std::string setting(const std::string& key) const;
    std::optional<double> number(const std::string& key) const;
};

// Log messages that are evidence wherever they appear.
WIREGAP_ENUM(Sign, no_verbs_library, no_rdma_device, gdr_disabled, gdr_too_far, gpu_registration_failed,
             registration_failed, topology_unreadable, topology_file, protection_error, retries_exceeded,
             queue_pair_refused, incompatible_nics, shared_memory_full, ucx_emulation, gds_compat,
             ibgda_failed, ibgda_works, iommu_warning, numa_balancing, cpu_frequency, relaxed_ordering_off,
             nvlink_unused, test_failed, nvls_unavailable);

struct NcclHost {
    std::vector<std::string> devices{};  // that NCCL may use, by its index: "mlx5_0:1/IB"
    std::set<unsigned> used{};           // by a channel
    bool gdr = false;
};

struct NcclLog {
    std::optional<std::string> net{};  // IB, Socket, OFI, or a plugin's own name
    std::optional<bool> gdr{};         // from the channel lines, the only reliable sign
    std::optional<unsigned> ranks{}, nodes{}, local_ranks{};
    unsigned via_net = 0, via_p2p = 0, via_shm = 0;  // lines that connect a channel
    bool connected = false;                          // the log reaches the end of that
    bool nvlink_spans_nodes = false;
    std::set<std::string> versions{}, algorithms{};
    std::map<std::string, NcclHost> hosts{};
};

// What a text holds beside figures and hardware.
struct Log {
    std::vector<std::string> recognised{};             // tools
    std::vector<std::string> unread{};                 // the beginnings of long stretches that no reader knew
    std::map<std::string, std::string> environment{};  // the last value of each
    std::set<std::string> varied{};                    // those that had several
    std::map<std::string, std::string> signs{};        // by name, in the text's own words
    std::optional<NcclLog> nccl{};

    std::optional<std::string> variable(const std::string& name) const;
    std::optional<std::string> sign(Sign sign) const;
};

}  // namespace wiregap

#pragma once

// What follows from a text's reports, settings and hardware together. The rules and the ladder both ask here.

#include <optional>
#include <string>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

// The run to explain: an application's before a link test's, and of equals the slowest. Null if none has a
// rate.
const Report* subject_of(const Record& record);
// The fastest one-way perftest run across a link, if that is not the subject.
const Report* baseline_of(const Record& record);
// Of its best row. 0 where it has none.
ByteRate rate_of(const Report& report);
Bytes size_of(const Report& report);

bool is_collective(const Report& report);
bool uses_gpus(const Report& report);
bool mentions_gpus(const Record& record);
// Of the subject's GPUs, or of the first that is known.
std::string gpu_model(const Record& record);
// One direction of all the NVLinks that a GPU of this model has, and how many those are.
struct Nvlinks {
    unsigned count;
    ByteRate each;
};
std::optional<Nvlinks> nvlinks_of(const std::string& model);
bool has_nvlinks(const Record& record);
// Those that each of so many GPUs can use to reach the others, by the matrix where there is one.
std::optional<Nvlinks> nvlinks_among(const Record& record, unsigned gpus);

// NCCL's algorithm, by its setting or its log.
bool is_known_ring(const Record& record);

std::optional<unsigned> nodes_of(const Record& record);
std::optional<unsigned> ranks_a_node(const Record& record);

// The active ports that the text's settings, or NCCL's log, select. Empty if they name none.
std::vector<PortRef> named_ports(const Record& record, const Host& host);
// Those, or else the host's fabric.
std::vector<PortRef> ports_in_use(const Record& record, const Host& host);
// The first that has NICs, or else the first.
const Host* main_host(const Record& record);

// Between a NIC's port and the CPU, or a GPU and the CPU. An idle GPU's link counts at its full speed.
std::optional<PcieLink> narrowest_link(const Host& host, const std::string& address);

std::string list_of(const std::vector<PortRef>& ports);

}  // namespace wiregap

#pragma once

// DeepEP's accounting, for its test's own settings: 8 ranks a node, 256 experts, and the top 8.

#include "model/record.hpp"

namespace wiregap {

constexpr unsigned deepep_ranks_a_node = 8;

// Null unless the subject is DeepEP's normal mode across nodes.
const Report* internode_run(const Record& record);
double nvl_over_rdma(const Report& report);
double expected_nvl_over_rdma(unsigned nodes);
// By that ratio, which is the same for all counts from 5 on.
std::optional<unsigned> nodes_that_fit(const Report& report);
// Gives each of its reports its nodes, and its rows the bytes that really crossed a NIC.
void complete_deepep(Record& record);

// Whether one NVSHMEM setting for the whole node gives all its GPUs the same NIC, and the rate does not
// refute that.
bool funnels_all_gpus(const Record& record);

}  // namespace wiregap

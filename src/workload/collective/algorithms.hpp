#pragma once

#include "workload/collective/writer.hpp"

// Each writes one rank's part in the plan's algorithm. Only a barrier takes a single rank.
namespace wiregap {

void write_allreduce(Writer& writer);

void write_allgather(Writer& writer);
void write_reducescatter(Writer& writer);
void write_alltoall(Writer& writer);
void write_sendrecv(Writer& writer);
void write_barrier(Writer& writer, bool by_node);

void write_broadcast(Writer& writer);
void write_reduce(Writer& writer);
void write_gather(Writer& writer);
void write_scatter(Writer& writer);

}  // namespace wiregap

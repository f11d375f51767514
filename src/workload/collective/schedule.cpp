#include "workload/collective/schedule.hpp"

#include "workload/collective/algorithms.hpp"

namespace wiregap {
namespace {

std::size_t in_pages(std::size_t size) { return divide_up(size, 4096) * 4096; }

std::size_t scratch_bytes(const Plan& plan) {
    if (plan.algorithm == Algorithm::naive_ring) return 2 * plan.size.count;
    const bool relays = plan.workload == Workload::allreduce ? false
                        : has_blocks(plan.workload) && has_root(plan.workload)
                            ? plan.algorithm == Algorithm::tree
                            : reduces(plan.workload);
    return relays && !plan.library ? scratch_slots(plan) * plan.chunk.count : 0;
}

void write_algorithm(Writer& writer) {
    switch (writer.plan().workload) {
        case Workload::allreduce: return write_allreduce(writer);
        case Workload::allgather: return write_allgather(writer);
        case Workload::reducescatter: return write_reducescatter(writer);
        case Workload::alltoall: return write_alltoall(writer);
        case Workload::broadcast: return write_broadcast(writer);
        case Workload::reduce: return write_reduce(writer);
        case Workload::gather: return write_gather(writer);
        case Workload::scatter: return write_scatter(writer);
        case Workload::sendrecv: return write_sendrecv(writer);
        default: return write_barrier(writer, writer.plan().algorithm == Algorithm::two_level);
    }
}

}  // namespace

Layout::Layout(const Plan& plan, unsigned rank)
    : input_size((gives_a_block(plan.workload) ? block_of(plan) : plan.size).count),
      output_size((gets_a_block(plan.workload) ? block_of(plan) : plan.size).count),
      token(plan.in_place ? in_pages(plan.size.count) : in_pages(input_size) + in_pages(output_size)),
      scratch(token + in_pages(token_size.count)),
      total(scratch + scratch_bytes(plan)) {
    const bool at_start =
        library_of(plan.library).reduce_scatters_to_front && plan.workload == Workload::reducescatter;
    if (!plan.in_place) {
        output = in_pages(input_size);
    } else if (gives_a_block(plan.workload)) {
        input = rank * input_size;
    } else if (gets_a_block(plan.workload) && !at_start) {
        output = rank * output_size;
    }
}

Schedule schedule_of(const Plan& plan, unsigned rank, Waits waits) {
    Writer writer(plan, rank, waits);
    if (plan.ranks() == 1 && plan.workload != Workload::barrier) {
        writer.copy({writer.layout().input, plan.size.count}, writer.layout().output);
    } else {
        write_algorithm(writer);
    }
    return writer.take();
}

Schedule start_of(const Plan& plan, unsigned rank) {
    Writer writer(plan, rank, Waits::included);
    write_barrier(writer, true);
    return writer.take();
}

}  // namespace wiregap

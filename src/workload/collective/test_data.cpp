#include "workload/collective/test_data.hpp"

#include <fmt/core.h>

#include "workload/collective/schedule.hpp"
#include "workload/pattern.hpp"

namespace wiregap {
namespace {

Numbers numbers_of(const Plan& plan, std::uint64_t epoch) {
    return {plan.element, plan.reduction, plan.ranks(), seed_of(epoch)};
}

// The rank whose input holds this block of the result.
unsigned giver_of(const Plan& plan, unsigned rank, unsigned block) {
    if (plan.workload == Workload::sendrecv) return (rank + plan.ranks() - 1) % plan.ranks();
    return plan.workload == Workload::broadcast || plan.workload == Workload::scatter ? plan.root : block;
}

}  // namespace

void fill_input(const Plan& plan, unsigned rank, std::span<std::byte> memory, std::uint64_t epoch,
                Processor by) {
    const Layout layout(plan, rank);
    const auto input = memory.subspan(layout.input, layout.input_size);
    if (reduces(plan.workload)) return fill_numbers(input, numbers_of(plan, epoch), rank, by);
    const std::size_t size = block_of(plan).count;
    for (unsigned block = 0; block < input.size() / size; ++block)
        fill_bytes(input.subspan(block * size, size), seed_of(epoch, rank, block), by);
}

std::optional<std::string> check_output(const Plan& plan, unsigned rank, std::span<const std::byte> memory,
                                        std::uint64_t epoch, Processor by) {
    const Workload workload = plan.workload;
    const bool only_root = workload == Workload::reduce || workload == Workload::gather;
    if (workload == Workload::barrier || (only_root && rank != plan.root)) return std::nullopt;

    const Layout layout(plan, rank);
    const auto output = memory.subspan(layout.output, layout.output_size);
    // Of the giver's blocks, the one that is meant for this rank.
    const unsigned own = has_blocks(workload) && !gives_a_block(workload) ? rank : 0;
    if (reduces(workload)) {
        const auto wrong = check_numbers(output, numbers_of(plan, epoch), own * count_of(plan), by);
        if (!wrong) return std::nullopt;
        return fmt::format("element {} of the result is not the {} of the inputs", *wrong,
                           name(plan.reduction));
    }
    const std::size_t size = block_of(plan).count;
    for (unsigned block = 0; block < output.size() / size; ++block) {
        const unsigned giver = giver_of(plan, rank, block);
        if (const auto wrong =
                check_bytes(output.subspan(block * size, size), seed_of(epoch, giver, own), by))
            return fmt::format("byte {} of the data from rank {} is not what was sent", *wrong, giver);
    }
    return std::nullopt;
}

}  // namespace wiregap

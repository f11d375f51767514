#include "model/plan.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/strings.hpp"
#include "model/collectives.hpp"

namespace wiregap {
namespace {

std::uint64_t size_margin(const Plan& plan) {
    const auto margin = static_cast<std::uint64_t>(real(plan.size.count) * (plan.load ? plan.load->vary : 0));
    return std::min(margin, plan.size.count - 1);
}

}  // namespace

std::string describe(const Plan& plan) {
    return plan.moe ? fmt::format("{} of {}", name(plan.moe->phase), counted(plan.moe->tokens, "token"))
                    : fmt::format("{} of {}", name(plan.workload), text(plan.size));
}

Plan among(const Plan& plan, const std::vector<unsigned>& ranks) {
    Plan own = plan;
    const auto keep = [&](auto& values) {
        auto all = std::exchange(values, {});
        for (std::size_t i = 0; i < ranks.size() && !all.empty(); ++i) values.push_back(all.at(ranks[i]));
    };
    keep(own.devices);
    keep(own.nodes);
    if (own.gpu) keep(own.gpu->numbers);
    own.groups.clear();
    own.root = 0;
    own.size = fitted_size(plan.workload, plan.element, own.ranks(), plan.size);
    return own;
}

std::string describe_variables(const Plan& plan) {
    std::vector<std::string> changes;
    changes.reserve(plan.variables.size());
    for (const auto& [variable, value] : plan.variables)
        changes.push_back(value.empty() ? "no " + variable : fmt::format("{}={}", variable, value));
    return fmt::format("{}", fmt::join(changes, ", "));
}

bool is_bidirectional(const Plan& plan) {
    return std::ranges::any_of(plan.pairs, [&](Edge pair) {
        return std::ranges::count(plan.pairs, Edge{pair.to, pair.from}) != 0;
    });
}

Bytes logical_bytes(const Plan& plan) {
    if (plan.disk) return plan.size * plan.ranks();
    if (plan.copy && plan.gpu)
        return plan.size * (plan.copy->kind == CopyKind::both ? 2 : 1) *
               static_cast<std::uint64_t>(
                   std::ranges::count_if(plan.gpu->numbers, &GpuNumbers::value_type::has_value));
    if (!is_point_to_point(plan.workload)) return plan.size;
    return plan.size * plan.pairs.size() * (plan.workload == Workload::pingpong ? 2 : plan.blocks);
}

Bytes logical_bytes(const Plan& plan, std::uint64_t operations) {
    if (size_margin(plan) == 0) return logical_bytes(plan) * operations;
    Bytes sum;
    for (std::uint64_t id = 0; id < operations; ++id) sum = sum + size_of_operation(plan, id);
    return sum * plan.blocks * plan.pairs.size();
}

Bytes size_of_operation(const Plan& plan, std::uint64_t id) {
    const std::uint64_t margin = size_margin(plan);
    return {margin == 0 ? plan.size.count
                        : plan.size.count - margin + draw(plan.seed, id) % (2 * margin + 1)};
}

Bytes largest_size(const Plan& plan) { return plan.size + Bytes{size_margin(plan)}; }

}  // namespace wiregap

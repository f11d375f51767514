// cpu-binding-numa: a rank is bound to CPUs far from its NIC, or shares a core while the job may use more.
//
// A note, because only `diagnose` can say what that costs. Ranks that outnumber all the job's cores are not
// badly bound, nor is a rank whose cpuset has no CPU near its NIC.

#include "diagnosis/rules/rule.hpp"
#include "run/pinning.hpp"

namespace wiregap {

Ruling check_binding(const Record& record) {
    for (const Measurement& measurement : record.measurements)
        if (const auto binding = poor_binding(measurement.plan, record.cluster))
            return Finding{
                .rule = {},
                .ranks = binding->ranks,
                .evidence = binding->fault + '.',
                .remedy = "See the launcher's binding options. --pin all runs without that binding.",
                .command = measurement.command};
    return Unknown{};
}

}  // namespace wiregap

// not-one-job: a launcher started several processes, and each ran a job of its own.
//
// The figure is then that of one host's ranks, whatever the size of the launch. It is only a note where that
// may be what was meant: --ranks with one process on each host, or a launch of one process. A shell under
// srun is no finding, nor is mpirun's use of srun to start its daemons.

#include <fmt/core.h>

#include <span>

#include "diagnosis/rules/rule.hpp"

namespace wiregap {

Ruling check_one_job(const Record& record) {
    if (record.tasks.empty()) return Unknown{};
    const Task& inner = record.tasks.front();
    const std::size_t ranks = record.cluster.ranks.size();
    const auto split = [](Severity severity, std::string evidence, std::string remedy) {
        return Finding{"", Layer::accounting, severity, {}, std::move(evidence), std::move(remedy)};
    };
    if (!record.launcher && inner.world > 1)
        return split(inner.on_this_host > 1U ? Severity::problem : Severity::note,
                     fmt::format("{} started {} processes, and --ranks made each start {} ranks of its own.",
                                 inner.launcher, inner.world, ranks),
                     "Leave out --ranks, and the launcher's processes are the ranks of one job.");

    const bool could_be_split =
        inner.world == 1 || (inner.launcher == "torchrun" && inner.on_this_host == inner.world);
    for (const Task& outer : std::span(record.tasks).subspan(1))
        if (could_be_split && outer.world > 1)
            // mpirun starts its daemons with srun, one on each node.
            return split(
                inner.launcher == "torchrun" || outer.on_this_host > 1U ? Severity::problem : Severity::note,
                fmt::format(
                    "{} started {} processes, and in one of them {} started a job of its own, of {}. These "
                    "figures are of {} ranks on one host.",
                    outer.launcher, outer.world, inner.launcher, inner.world, ranks),
                fmt::format("Start wiregap with {} alone, or tell {} of all the nodes.", outer.launcher,
                            inner.launcher));
    if (inner.world > 1) return Clear{};
    if (inner.launcher == "srun") return Unknown{};
    return split(Severity::note,
                 fmt::format("{} started one process, so wiregap ran {} ranks of its own on this host.",
                             inner.launcher, ranks),
                 "Have one launch start all the ranks, on all the nodes.");
}

}  // namespace wiregap

#include <span>

#include "causes/cause.hpp"

namespace wiregap::causes {

static Result check_one_job(const Record& record) {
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

static Result not_one_job_in(const Record& record) {
    Result result = Unknown{};
    for (const Report& report : record.reports) {
        if (report.source != "nccl-tests") continue;
        if (const auto jobs = report.number("jobs"))
            return problem(
                fmt::format("{} processes each call themselves rank 0, so each ran a job of its own, and the "
                            "figures say nothing of the network.",
                            *jobs));
        if (report.number("processes") > 1.0 && report.number("processes_listed") == 1.0)
            return problem(
                fmt::format("{} started {} processes and nccl-tests lists one, so each ran a job of its own.",
                            report.setting("launcher"), report.setting("processes")));
        if (report.ranks > 1U) result = Clear{};
    }
    return result;
}

const Cause not_one_job{
    .id = "not-one-job",
    .layer = Layer::accounting,
    .commonness = 14,
    .title = "A launcher started several processes, and each ran a job of its own.",
    .signal =
        "nccl-tests lists several processes as rank 0, or one process where mpirun started more. For "
        "wiregap: --ranks under a launcher, or one launcher inside another.",
    .quiet =
        "busbw 0 is right for one rank, and tiny sizes round to 0. Runs one after another are not split. A "
        "shell under srun is no finding, nor is mpirun's use of srun for its daemons.",
    .fix = "Build nccl-tests with make clean and make MPI=1, against the MPI whose launcher you use.",
    .check = either<check_one_job, not_one_job_in>,
    .voids_the_run = true,
};

}  // namespace wiregap::causes

#include "causes/cause.hpp"

namespace wiregap::causes {

static Result memlock_on(const Record& record, const Host& host) {
    if (!host.system.memlock || (host.is_whole() && fabric_ports(host).empty())) return Unknown{};
    const auto failure = record.log.sign(Sign::registration_failed);
    const Bytes limit = *host.system.memlock;
    if (limit == unlimited || (limit >= threshold::enough_memlock && !failure)) return Clear{};
    return problem_if(
        failure || subject_of(record) == nullptr,
        fmt::format("A process may lock only {}{}.", text(limit),
                    failure ? ", and one ran out: " + *failure : ", and RDMA can use no more than that"));
}

static Result memlock_limit_in(const Record& record) {
    Result result = over_hosts(record, memlock_on);
    const auto failure = record.log.sign(Sign::registration_failed);
    if (!failure || !std::holds_alternative<Unknown>(result)) return result;
    return note("Memory could not be registered, which is most often the memlock limit: " + *failure + '.',
                "ulimit -l");
}

const Cause memlock_limit{
    .id = "memlock-limit",
    .layer = Layer::setup,
    .commonness = 30,
    .title = "The limit on locked memory keeps buffers from being registered.",
    .signal =
        "ulimit -l is under 1 GiB where RDMA is used. A registration that failed for want of memory is a "
        "note while the limit is unknown, since that error has other causes.",
    .quiet =
        "A host with no RDMA port needs none. A login shell's limit may differ from a job's. CAP_IPC_LOCK "
        "lifts it.",
    .fix =
        "Make memlock unlimited in limits.conf, in the scheduler and in the container (--ulimit memlock=-1).",
    .check = memlock_limit_in,
};

}  // namespace wiregap::causes

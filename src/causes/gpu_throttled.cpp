#include "causes/cause.hpp"

namespace wiregap::causes {

static Result throttles_on(const Record& record, const Host& host) {
    Result result = Unknown{};
    for (const auto& [rank, gpu] : gpus_in_use(record.cluster, host)) {
        if (!gpu->throttles) continue;
        result = Clear{};
        if (gpu->throttles->empty()) continue;
        Finding finding = gpu_throttled.finding(Severity::problem, {rank},
                                                fmt::format("The clock of {} is held down by {}.", gpu->name,
                                                            fmt::join(*gpu->throttles, " and ")));
        // The driver eases a warm GPU's clock a little. The hardware's own brakes halve it or more.
        finding.is_dead_part = gpu->throttles->back().starts_with("HW");
        return finding;
    }
    return result;
}

const Cause gpu_throttled{
    .id = "gpu-throttled",
    .layer = Layer::setup,
    .commonness = 31,
    .title = "A GPU runs slowly, because it is too hot or lacks power.",
    .signal = "The driver reports a thermal slowdown, or the power brake, for one of the job's GPUs.",
    .quiet = "An idle clock, an application's own clock setting and the software's power cap are normal.",
    .fix =
        "Check that GPU's cooling and the host's power supplies; nvidia-smi -q -d PERFORMANCE,TEMPERATURE "
        "shows the reason.",
    .check = on_any_host<throttles_on>,
    .most_loss = 10,
    .slows = part::nvlink | part::gpu_to_gpu | part::library,
};

}  // namespace wiregap::causes

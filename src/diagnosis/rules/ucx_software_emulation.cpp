#include <fmt/core.h>

#include "diagnosis/evidence.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {

Step software_emulation(const Route& route) {
    return {Layer::usage, "ucx-software-emulation", "emulated in software",
            fmt::format("UCX emulates reads and writes in software, over {}", route.summary),
            "Let UCX use an RDMA port or shared memory: see UCX_TLS and UCX_NET_DEVICES."};
}

static Ruling check_emulation(const Record& record) {
    Ruling ruling = Unknown{};
    for (const Measurement& measurement : record.measurements) {
        if (!measurement.route || measurement.plan.library) continue;
        ruling = Clear{};
        if (!measurement.route->emulated) continue;
        const Step step = software_emulation(*measurement.route);
        return Finding{
            .rule = {}, .layer = step.layer, .evidence = step.evidence + '.', .remedy = step.remedy};
    }
    return ruling;
}

namespace {

Ruling ucx_software_emulation_in(const Record& record) {
    const auto words = record.log.sign(Sign::ucx_emulation);
    if (words)
        return problem_if(words->find("tcp/") != std::string::npos,
                          "UCX emulates reads or writes in software: " + *words + '.');
    const Report* subject = subject_of(record);
    return Unknown{subject != nullptr &&
                           (subject->source == "ucx_perftest" || subject->setting("backend") == "UCX")
                       ? "UCX_PROTO_INFO=y"
                       : ""};
}

}  // namespace

extern const Rule ucx_software_emulation{
    .id = "ucx-software-emulation",
    .layer = Layer::usage,
    .title = "UCX turns reads and writes into messages that the target's CPU must handle.",
    .signal =
        "The lanes that UCX chose, or UCX_PROTO_INFO=y, show software emulation. In a pasted log, over a tcp "
        "lane, it is a problem: for GPU memory it costs about 100 times.",
    .quiet =
        "tcp for keep-alive alone is harmless. In wiregap's own runs over tcp there is no other way, so it "
        "is a note.",
    .fix = "Let UCX use an RDMA port, shared memory or cuda_ipc: see UCX_TLS and UCX_NET_DEVICES.",
    .of_a_run = check_emulation,
    .of_a_text = ucx_software_emulation_in,
    .most_loss = 200,
};

}  // namespace wiregap

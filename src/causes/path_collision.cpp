#include "causes/cause.hpp"

constexpr std::array<std::string_view, 1> flow_variables{"NCCL_IB_QPS_PER_CONNECTION"};

const wiregap::Cause wiregap::causes::path_collision{
    .id = "path-collision",
    .layer = Layer::setup,
    .commonness = 8,
    .title = "Too few flows, so they hash onto the same uplink, or onto one member of a bond.",
    .signal =
        "NCCL is over 10% faster with four queue pairs for each connection; or one queue pair runs on a "
        "device named like mlx5_bond_0.",
    .quiet = "One queue pair can fill a single port, and a run that reached its ceiling has no collision.",
    .fix = "Use 4 or more queue pairs: perftest's -q, NCCL_IB_QPS_PER_CONNECTION, UCX_IB_NUM_PATHS.",
    .check = [](const Record& record) -> Result {
        const Report* subject = subject_of(record);
        if (subject == nullptr || !subject->settings.contains("qps")) return Unknown{};
        const bool is_full = record.cluster.link_rate && is_near_its_ceiling(*subject);
        if (!contains(subject->setting("device"), "bond") || subject->number("qps") > 1.0 || is_full)
            return Clear{};
        return note(subject->setting("device") +
                    " is a bond, and one queue pair keeps to one of its members.");
    },
    .most_loss = 2,
    .variables = flow_variables,
};

#include <algorithm>

#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling gds_compat_mode_in(const Record& record) {
    if (record.log.sign(Sign::gds_compat))
        return problem("cuFile is running in compatible mode, so its data passes through host memory.");
    const auto uses_gds = [](const Report& report) {
        return report.setting("transfer") == "GPUD" || report.setting("backend").starts_with("GDS");
    };
    return Unknown{std::ranges::any_of(record.reports, uses_gds) ? "cat cufile.log" : ""};
}

Ruling check_gds(const Record& record) {
    if (const Measurement* m = that_took(record, DataPath::gds_compat))
        return problem("cuFile ran in compatibility mode, so its data passed through host memory.",
                       m->command);
    return that_took(record, DataPath::gds) != nullptr ? Ruling(Clear{}) : Unknown{};
}

}  // namespace

extern const Rule gds_compat_mode{
    .id = "gds-compat-mode",
    .layer = Layer::setup,
    .title = "GPUDirect Storage has fallen back to ordinary reads.",
    .signal =
        "cufile.log says that it is running in compatible mode, or in a run cuFile counts ordinary reads or "
        "writes.",
    .quiet =
        "That the mode is allowed does not mean that it is used, and gdscheck's rows for storage that you do "
        "not use mean nothing.",
    .fix =
        "Install nvidia-fs, with a driver and a file system that support it. allow_compat_mode=false in "
        "cufile.json turns the fallback into an error.",
    .of_a_run = check_gds,
    .of_a_text = gds_compat_mode_in,
    .most_loss = 5,
};

}  // namespace wiregap

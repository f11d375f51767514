// link-rate-low: a port in use reports a lower rate than --link-rate.
//
// The rate of a software device, or of a port that is down, means nothing. Nor does one that a measurement
// has beaten, as on some virtual functions. A port that reports the full rate does not clear the path behind
// it: only the ladder can.

#include <fmt/core.h>

#include "diagnosis/reading.hpp"
#include "diagnosis/rules/hardware.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {

Step slow_port(BitRate reported, BitRate expected, bool was_stated, const std::string& route) {
    return {Layer::setup, was_stated ? "link-rate-low" : "mixed-or-mismatched-nics",
            "port at " + text(reported),
            fmt::format("From {}, a port runs at {}, where {} {}.", route, text(reported),
                        was_stated ? "the link should give" : "others in use run at", text(expected)),
            "Check that port's cable and its switch port's speed, or choose another with --device."};
}

Ruling check_link_rate(const Record& record) {
    const std::optional<BitRate> stated = record.cluster.link_rate;
    for (const auto& [edge, path, fastest] : paths_in_use(record)) {
        if (!stated || !path.reported || fastest / in_bytes(*path.reported) > ceiling_tolerance) continue;
        if (in_bytes(*stated) / in_bytes(*path.reported) > counting_factor)
            return finding_from(slow_port(*path.reported, *stated, true,
                                          fmt::format("rank {} to rank {}", edge.from, edge.to)),
                                Severity::problem, edge);
    }
    return Unknown{};
}

}  // namespace wiregap

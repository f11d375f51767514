#include "diagnosis/loss.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace wiregap {
namespace {

// Sender and receiver count the same gap under different names, so the largest is taken and not the sum.
constexpr std::array gap_counters{"out_of_sequence",     "packet_seq_err",
                                  "implied_nak_seq_err", "roce_adp_retrans",  // mlx5
                                  "seq_err_naks_rcvd",   "oos_drop_count",    // bnxt_re
                                  "rcvd_seq_err",                             // Soft-RoCE
                                  "tcp_retransmits"};
constexpr std::array congestion_counters{"rp_cnp_handled", "cnpHandled"};

std::optional<std::uint64_t> total(const Measurement& measurement, const std::string& counter) {
    std::optional<std::uint64_t> sum;
    for (const PortCounters& port : measurement.counters)
        if (const auto found = port.growth.find(counter); found != port.growth.end())
            sum = sum.value_or(0) + found->second;
    return sum;
}

// Soft-RoCE counts a lost read response only as a retry. So does a timer that fires with no loss at all, but
// that can happen only once a second on each queue pair.
std::uint64_t retries_beyond_timeouts(const Measurement& measurement) {
    const Settings& settings = measurement.plan.settings;
    const auto timeouts = static_cast<std::uint64_t>(measurement.total().wall.count()) * settings.qps *
                          settings.threads * measurement.plan.ranks();
    return std::max(total(measurement, "completer_retry_err").value_or(0), timeouts) - timeouts;
}

}  // namespace

bool Loss::is_significant() const {
    constexpr std::uint64_t fewest = 5;
    return (lost >= fewest && real(lost) >= 1e-4 * real(packets)) ||
           (throttled >= fewest && real(throttled) >= 1e-3 * real(packets));
}

std::string Loss::describe() const {
    std::string words = fmt::format("{} losses in {} packets ({}%)", lost, packets,
                                    significant(100 * real(lost) / real(packets)));
    if (throttled != 0) words += fmt::format(" and {} congestion notices", throttled);
    return words;
}

std::optional<Loss> loss_in(const Measurement& measurement) {
    Loss loss{
        .packets =
            total(measurement, "sent_packets").value_or(total(measurement, "tcp_segments").value_or(0))};
    bool has_counters = false;
    for (const char* counter : gap_counters) {
        const auto count = total(measurement, counter);
        has_counters = has_counters || count;
        loss.lost = std::max(loss.lost, count.value_or(0));
    }
    if (measurement.plan.workload == Workload::read)
        loss.lost = std::max(loss.lost, retries_beyond_timeouts(measurement));
    for (const char* counter : congestion_counters) loss.throttled += total(measurement, counter).value_or(0);
    return has_counters && loss.packets != 0 ? std::optional(loss) : std::nullopt;
}

}  // namespace wiregap

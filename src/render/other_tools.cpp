// bench's figures in the tables of perftest and nccl-tests, for the scripts that parse those.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "model/collectives.hpp"
#include "model/request.hpp"
#include "render/exports.hpp"
#include "render/terminal.hpp"

namespace wiregap {
namespace {

// Two decimals as in those tools, and more where that would leave under four digits.
std::string in_digits(double value) {
    const int leading = value > 0 ? static_cast<int>(std::floor(std::log10(value))) : 1;
    return fmt::format("{:.{}f}", value, std::clamp(3 - leading, 2, 9));
}

// They print all bytes over all time, so stalls must not hide behind the median.
ByteRate mean_rate(const Measurement& m) { return m.hidden_rate().value_or(m.rate()); }

std::string remark_on_stalls(const Record& record) {
    const bool has_any = std::ranges::any_of(
        record.measurements, [](const Measurement& m) { return m.hidden_rate().has_value(); });
    return has_any ? "# Some repeats stalled. Their rows have bytes over time, which is below wiregap's "
                     "usual median.\n"
                   : "";
}

std::string perftest_head(const Cluster& cluster, const Plan& plan) {
    const std::map<Workload, std::string_view> verbs{{Workload::write, "RDMA_Write"},
                                                     {Workload::read, "RDMA_Read"},
                                                     {Workload::fetch_add, "Atomic FETCH_AND_ADD"},
                                                     {Workload::compare_swap, "Atomic CMP_AND_SWAP"},
                                                     {Workload::send, "Send"},
                                                     {Workload::pingpong, "Send"}};
    const bool is_latency = plan.workload == Workload::pingpong;
    const auto [nic, port] = cluster.port(0, plan.devices[0]);
    std::string lines =
        fmt::format("{:20}{} {}{} Test\n", "", verbs.at(plan.workload),
                    is_bidirectional(plan) ? "Bidirectional " : "", is_latency ? "Latency" : "BW");
    lines += fmt::format(" Measured by     : wiregap {}, over {}\n", program_version(), plan.transport);
    lines += fmt::format(" Dual-port       : {}\t\tDevice         : {}\n", plan.rails() > 1 ? "ON" : "OFF",
                         printable(nic->name));
    lines += fmt::format(" Number of qps   : {}\n", plan.settings.qps * plan.settings.threads);
    if (!is_latency) lines += fmt::format(" TX depth        : {}\n", plan.settings.depth);
    if (is_infiniband(port->framing) || is_roce(port->framing))
        lines +=
            fmt::format(" Connection type : RC\n Mtu             : {}[B]\n Link type       : {}\n",
                        plan.settings.mtu.value_or(port->mtu), is_roce(port->framing) ? "Ethernet" : "IB");
    return lines;
}

std::string latency_row(const Measurement& m) {
    constexpr unsigned points = 1000;
    const double mean = m.total().wall.count() / real(2 * m.total().operations);
    double variance = 0;
    for (unsigned point = 0; point < points; ++point)
        variance += std::pow(m.timings.seconds.quantile((point + 0.5) / points) - mean, 2) / points;
    const auto at = [&](double share) { return m.timings.seconds.quantile(share); };
    std::string line = fmt::format(" {:<7} {:<13}", m.plan.size.count, m.total().operations);
    for (const double seconds : {at(0), at(1), at(0.5), mean, std::sqrt(variance), at(0.99), at(0.999)})
        line += fmt::format(" {:<14}", in_digits(seconds * 1e6));
    return line.erase(line.find_last_not_of(' ') + 1) + '\n';
}

std::string as_perftest(const Record& record) {
    const Plan& plan = record.measurements.front().plan;
    const bool in_gigabits = record.request.contains("--report_gbits");
    const double unit = in_gigabits ? 1e9 / 8 : 0x1p20;
    const std::string rule = std::string(87, '-') + '\n';
    std::string lines = rule + perftest_head(record.cluster, plan) + remark_on_stalls(record) + rule;
    lines += plan.workload == Workload::pingpong
                 ? " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
                   "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]\n"
                 : fmt::format(
                       " #bytes     #iterations    BW peak[{0}/sec]    BW average[{0}/sec]   MsgRate[Mpps]\n",
                       in_gigabits ? "Gb" : "MiB");
    for (const Measurement& m : record.measurements) {
        const double rate = mean_rate(m).bytes_per_s;
        lines += plan.workload == Workload::pingpong
                     ? latency_row(m)
                     : fmt::format(" {:<10} {:<16} {:<18} {:<21} {:.6f}\n", m.plan.size.count,
                                   m.total().operations * m.plan.blocks,
                                   in_digits(std::ranges::max(m.rates()) / unit), in_digits(rate / unit),
                                   rate / real(m.plan.size.count) / 1e6);
    }
    return lines + rule;
}

std::string program_of(Workload workload) {
    const std::map<Workload, std::string_view> spelled{{Workload::allreduce, "all_reduce"},
                                                       {Workload::allgather, "all_gather"},
                                                       {Workload::reducescatter, "reduce_scatter"}};
    return fmt::format("{}_perf", spelled.contains(workload) ? spelled.at(workload) : name(workload));
}

std::string rank_lines(const Cluster& cluster, const Plan& plan) {
    std::string lines = "# Using devices\n";
    for (unsigned rank = 0; rank < plan.ranks(); ++rank) {
        const auto number = plan.gpu_of(rank);
        const Gpu* gpu = number ? &cluster.gpu(rank, *number) : nullptr;
        lines +=
            printable(fmt::format("#  Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}", rank,
                                  cluster.ranks[rank].pid, cluster.host_of(rank).name, number.value_or(0),
                                  gpu != nullptr ? gpu->address.substr(0, gpu->address.find('.')) : "host",
                                  gpu != nullptr ? gpu->model : "memory")) +
            '\n';
    }
    return lines;
}

// A library may lack a placement, as NCCL lacks all-to-all in place.
std::string placement_cells(const Measurement* m) {
    constexpr std::string_view cells = "  {:>7}  {:>6}  {:>6}  {:>6}";
    if (m == nullptr) return fmt::format(cells, "N/A", "N/A", "N/A", "N/A");
    const ByteRate rate = mean_rate(*m);
    return fmt::format(cells, in_digits((m->plan.size / rate).count() * 1e6),
                       in_digits(rate.bytes_per_s / 1e9), in_digits(rate.bytes_per_s * m->bus_factor / 1e9),
                       m->verified.value_or(false) ? "0" : "N/A");
}

std::string as_nccl_tests(const Record& record) {
    std::map<Bytes, std::array<const Measurement*, 2>> by_size;
    double sum = 0;
    for (const Measurement& m : record.measurements) {
        by_size[m.plan.size].at(m.plan.in_place ? 1 : 0) = &m;
        sum += mean_rate(m).bytes_per_s * m.bus_factor / 1e9;
    }
    const Plan& plan = record.measurements.front().plan;
    std::string lines = fmt::format("# Measured by wiregap {}: {} over {}\n# Collective test starting: {}\n",
                                    program_version(), plan.library.value_or("its own code"), plan.transport,
                                    program_of(plan.workload));
    lines += remark_on_stalls(record) + rank_lines(record.cluster, plan) +
             fmt::format("#\n# {:50}{:>21}{:>31}\n", "", "out-of-place", "in-place");
    constexpr std::string_view head =
        "# {0:>10}  {1:>12}  {2:>8}  {3:>6}  {4:>6}  {5:>7}  {6:>6}  {7:>6}  {8:>6}  {5:>7}  {6:>6}  {7:>6}  "
        "{8:>6}\n";
    lines += fmt::format(head, "size", "count", "type", "redop", "root", "time", "algbw", "busbw", "#wrong");
    lines += fmt::format(head, "(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "");
    for (const auto& [size, placements] : by_size)
        lines += fmt::format("{:12}  {:12}  {:>8}  {:>6}  {:6}{}{}\n", size.count,
                             count_of(placements.at(placements[0] != nullptr ? 0 : 1)->plan),
                             name(plan.element), reduces(plan.workload) ? name(plan.reduction) : "none",
                             has_root(plan.workload) ? static_cast<int>(plan.root) : -1,
                             placement_cells(placements[0]), placement_cells(placements[1]));
    return lines + fmt::format(
                       "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : {:g}\n#\n# Collective test "
                       "concluded: {}\n",
                       sum / real(record.measurements.size()), program_of(plan.workload));
}

}  // namespace

bool has_another_tools_format(const Record& record) {
    const auto format = record.request.find("--format");
    return format != record.request.end() && format->second != name(TableFormat::wiregap);
}

std::string render_as_another_tool(const Record& record) {
    return record.request.at("--format") == name(TableFormat::perftest) ? as_perftest(record)
                                                                        : as_nccl_tests(record);
}

}  // namespace wiregap

#include <fmt/format.h>

#include <algorithm>

#include "render/cells.hpp"
#include "render/terminal.hpp"

namespace wiregap {
namespace {

unsigned source_of(const Plan& plan) {
    for (unsigned rank = 0; rank < plan.ranks(); ++rank)
        if (const auto number = plan.gpu_of(rank)) return *number;
    return 0;
}

}  // namespace

Cell variant_of(const Plan& plan) {
    if (plan.disk) return {"engine", 13, std::string(name(plan.disk->engine))};
    const Copy copy = plan.copy.value();
    if (copy.kind == CopyKind::peer)
        return {"copy", 12,
                logical_bytes(plan) == plan.size ? fmt::format("{} to {}", source_of(plan), copy.peer)
                                                 : fmt::format("all to {}", copy.peer)};
    return {"copy", 12,
            touches_host(copy.kind) ? fmt::format("{} {}", name(copy.kind), name(copy.host)) : "within"};
}

Cell path_cell(const Measurement& measurement) {
    Cell cell{" path", 0, ""};
    for (const DataPath path : measurement.paths) cell.figure.append(" ").append(name(path));
    return cell;
}

std::string render_peer_matrix(const Record& record, Style style) {
    std::map<std::pair<unsigned, unsigned>, ByteRate> rates;
    unsigned gpus = 0;
    for (const Measurement& m : record.measurements) {
        if (!m.plan.copy || m.plan.copy->kind != CopyKind::peer || m.samples.empty()) continue;
        rates[{source_of(m.plan), m.plan.copy->peer}] = m.rate();
        gpus = std::max({gpus, source_of(m.plan) + 1, m.plan.copy->peer + 1});
    }
    if (rates.size() < 2) return "";
    std::vector<std::vector<std::string>> rows{{"GB/s"}};
    for (unsigned from = 0; from < gpus; ++from) {
        rows[0].push_back(fmt::format("to {}", from));
        std::vector<std::string> row{fmt::format("from {}", from)};
        for (unsigned to = 0; to < gpus; ++to)
            row.push_back(rates.contains({from, to}) ? significant(rates[{from, to}].bytes_per_s / 1e9)
                                                     : "-");
        rows.push_back(std::move(row));
    }
    return '\n' + columns(std::move(rows), style);
}

std::string render_paths(const Record& record, Style style) {
    std::set<DataPath> paths;
    for (const Measurement& m : record.measurements)
        if (!record.diagnosis || !record.diagnosis->plan || m.plan == record.diagnosis->plan)
            paths.insert(m.paths.begin(), m.paths.end());
    std::string lines;
    for (const DataPath path : paths)
        lines += paragraph(lines.empty() ? "Path:" : "", fmt::format("{}: {}.", name(path), describe(path)),
                           style);
    return lines.empty() || record.diagnosis ? lines : '\n' + lines;
}

}  // namespace wiregap

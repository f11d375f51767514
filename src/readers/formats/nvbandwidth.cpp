// nvbandwidth. A row is one cell of a matrix; its SUM is no link's rate. A bidirectional test gives one
// direction, measured while the other is busy, unless its heading says Total.

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view nvbandwidth = "nvbandwidth";

}  // namespace

void read_nvbandwidth(Scanner& scan, Paste& paste) {
    scan.on(R"(nvbandwidth Version: (\S+))", [&](const Match&) {
        paste.recognise(nvbandwidth);
        scan.enter(nvbandwidth);
    });
    scan.in(nvbandwidth,
            R"(Device (\d+): ((?:NVIDIA|Tesla|GeForce)(?: (?:PCIe|GeForce|[A-Z\d][\w-]*[A-Z\d])\b){1,4}))",
            [&](const Match& m) { paste.gpu(m.count(1)).model = m.text(2); });
    scan.on(R"(Running (\w+_(?:ce|sm|copy))\.)", [&](const Match& m) {
        paste.command["test"] = m.text(1);
        scan.enter(nvbandwidth);
    });
    scan.on(
        R"(memcpy (?:CE|SM) (CPU\(row\)|GPU\(row\)|All Gpus) (?:<->|<-|->) GPU\(column\) (?:(\w+) )?bandwidth \(GB/s\))",
        [&](const Match& m) {
            Report& report = paste.begin(nvbandwidth);
            report.workload = "copy";
            report.settings["path"] = m[1].starts_with("CPU")   ? "host"
                                      : m[1].starts_with("GPU") ? "peer"
                                                                : "all peers";
            if (m[2] == "Total") report.settings["bidirectional"] = "yes";
            const bool among_gpus = m[1].starts_with("GPU");
            scan.enter(nvbandwidth, [&, among_gpus](std::span<const Number> run) {
                for_each_cell(run, [&](unsigned row, unsigned column, double value) {
                    paste.gpu(column);
                    if (among_gpus) paste.gpu(row);
                    paste.add(nvbandwidth, {.label = paste.report(nvbandwidth).setting("test"),
                                            .rate = gigabytes_per_s(value),
                                            .from = among_gpus ? std::optional(row) : std::nullopt,
                                            .to = column});
                });
            });
        });
    scan.in(nvbandwidth, R"((?:SUM|COEFFICIENT_OF_VARIATION) \w+ [\d.]+)",
            [&](const Match&) { scan.enter(nvbandwidth); });
}

}  // namespace wiregap::formats

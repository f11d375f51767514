// CUDA's p2pBandwidthLatencyTest. It prints "P2P=Enabled" even where peers have no access, and its diagonal
// is a GPU's own memory, which is left out.

#include "readers/formats.hpp"

namespace wiregap::formats {
namespace {

constexpr std::string_view p2p_test = "p2pBandwidthLatencyTest";

}  // namespace

void read_p2p_bandwidth(Scanner& scan, Paste& paste) {
    scan.on(R"(Device: (\d+), ([^,]{1,60}), pciBusID: \w+)", [&](const Match& m) {
        paste.recognise(p2p_test);
        paste.gpu(m.count(1)).model = m.text(2);
    });
    scan.on(R"(Device=(\d+) (CAN|CANNOT) Access Peer Device=\d+)", [&](const Match& m) {
        paste.recognise(p2p_test);
        std::optional<bool>& access = paste.gpu(m.count(1)).peer_access;
        access = access == true || m[2] == "CAN";
    });
    scan.on(
        R"((Unidirectional|Bidirectional) P2P=(Enabled|Disabled) Bandwidth (?:\(P2P \w+\) )?Matrix \(GB/s\))",
        [&](const Match& m) {
            Report& report = paste.begin(p2p_test);
            report.workload = "copy";
            report.settings["path"] = m[2] == "Enabled" ? "peer" : "staged";
            if (m[1] == "Bidirectional") report.settings["bidirectional"] = "yes";
            scan.enter(p2p_test, [&, label = "P2P " + lower_case(m[2])](std::span<const Number> run) {
                for_each_cell(run, [&](unsigned row, unsigned column, double value) {
                    paste.gpu(column);
                    if (row != column)
                        paste.add(
                            p2p_test,
                            {.label = label, .rate = gigabytes_per_s(value), .from = row, .to = column});
                });
            });
        });
    scan.on(R"(P2P=\w+ Latency)",
            [&](const Match&) { scan.enter(p2p_test, [](std::span<const Number>) {}); });
}

}  // namespace wiregap::formats

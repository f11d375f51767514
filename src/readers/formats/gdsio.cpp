// gdsio, which prints one line a run, in GiB/s.

#include "readers/formats.hpp"

namespace wiregap::formats {

void read_gdsio(Scanner& scan, Paste& paste) {
    scan.on(
        R"(IoType: (\w+) XferType: (\w+) Threads: (\d+) (?:IoDepth: \d+ )?DataSetSize: \S+ IOSize: (\d+)\S* Throughput: ([\d.]+) GiB/sec, Avg_Latency: ([\d.]+) usecs(?: ops: \d+ total_time \S+ secs)?)",
        [&](const Match& m) {
            Report& report = paste.begin("gdsio");
            report.workload = m[1].ends_with("READ") ? "disk-read" : "disk-write";
            report.unit = "GiB/sec";
            report.unit_bytes = 0x1p30;
            report.settings["transfer"] = m.text(2);
            report.settings["threads"] = m.text(3);
            scan.enter("");
            paste.add("gdsio", {.label = m.text(2),
                                .bytes = bytes_of(m.number(4) * 1024),
                                .rate = ByteRate{m.number(5) * 0x1p30},
                                .mean = microseconds(m.number(6))});
        });
}

}  // namespace wiregap::formats

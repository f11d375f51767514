#pragma once

#include <fmt/core.h>

#include "model/record.hpp"
#include "support/clusters.hpp"

namespace wiregap {

// A scan's record as it might be, with no scan behind it. Pairs run at 12 GB/s, but port 1 sends at half of
// that, and nothing arrives at the last port.
inline Record made_up_scan(unsigned hosts, unsigned nics, unsigned rounds) {
    Record record;
    record.cluster = roce_cluster(hosts, nics, 1);
    Scan& scan = record.scan.emplace(Scan{.size = 1_MiB, .rounds = rounds, .usual = ByteRate{12e9}});
    for (unsigned rank = 0; rank < hosts; ++rank) {
        Host& host = record.cluster.hosts[rank];
        host.name = fmt::format("gpu{:04}", rank);
        for (unsigned nic = 0; nic < nics; ++nic) {
            host.nics[nic].ports[0].address = fmt::format("10.{}.{}.{}", nic, rank / 256, rank % 256);
            scan.ports.push_back({rank, host.nics[nic].name, nic});
        }
    }
    const unsigned ports = hosts * nics;
    for (unsigned round = 0; round < rounds; ++round) {
        for (unsigned from = 0; from < ports; ++from) {
            const unsigned to = (from + nics * (1 + round * (hosts - 1) / rounds)) % ports;
            PairTest& test = scan.tests.emplace_back(PairTest{.ports = {from, to}, .round = round});
            if (to == ports - 1) {
                test.failure = "no answer from " + record.cluster.hosts.back().name;
                continue;
            }
            test.rates.assign(3, from == 1 ? 6e9 : 12e9);
            test.latency = {Seconds{1e-6}, Seconds{2e-6}, Seconds{3e-6}, Seconds{9e-6}};
        }
    }
    scan.pairs = std::uint64_t{ports} * (hosts - 1) / 2;
    scan.pairs_tried = std::min<std::uint64_t>(scan.tests.size() / 2, scan.pairs);
    return record;
}

}  // namespace wiregap

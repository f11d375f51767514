#pragma once

#include <cmath>

#include "scan/ports.hpp"
#include "scan/scan.hpp"
#include "support/clusters.hpp"

namespace wiregap {

// A cluster whose faults are known, with a clock of its own.
class SimulatedScan final : public PairTester {
public:
    static constexpr double full_rate = 12e9;

    explicit SimulatedScan(Cluster cluster) {
        record.cluster = std::move(cluster);
        record.scan = Scan{64_KiB};
        choose_ports(record);
    }

    const Scan& run(double budget = 20) {
        run_scan(*this, Seconds{budget}, record);
        return scan();
    }
    const Scan& scan() const { return record.scan.value(); }
    unsigned host_of(unsigned port) const { return record.cluster.ranks[scan().ports[port].rank].host; }

    // The problems, as "rule: rank rank".
    std::vector<std::string> accused() const {
        std::vector<std::string> lines;
        for (const Finding& finding : record.findings) {
            if (finding.severity != Severity::problem) continue;
            lines.push_back(finding.rule + ':');
            for (const unsigned rank : finding.ranks) lines.back() += ' ' + std::to_string(rank);
        }
        return lines;
    }

    Record record;
    // Of the full rate, for a pair among those that run with it. With 0 it fails.
    std::function<double(Edge, const PairSet&)> share = [](Edge, const PairSet&) { return 1.0; };
    std::function<void(PairTest&)> disturb = [](PairTest&) {};
    double noise = 0.005, noise_of_a_connection = 0.005;
    std::uint64_t seed = 1;
    Seconds now{};
    std::map<unsigned, Seconds> deaths;  // by rank

private:
    std::vector<PairTest> measure(const PairSet& given, bool both_ways, Seconds slice) override {
        std::vector<PairTest> tests;
        std::set<unsigned> ranks;
        PairSet pairs = given;
        for (const Edge pair : pairs)
            if (!ranks.insert(scan().ports[pair.from].rank).second ||
                !ranks.insert(scan().ports[pair.to].rank).second)
                throw std::logic_error("a rank is in two pairs");
        const auto lost = losses();
        for (unsigned way = 0; way < (both_ways ? 2U : 1U); ++way) {
            for (const Edge pair : pairs) {
                PairTest& test = tests.emplace_back();
                test.ports = pair;
                const bool is_lost =
                    lost.contains(scan().ports[pair.from].rank) || lost.contains(scan().ports[pair.to].rank);
                const double rate =
                    is_lost ? 0 : full_rate * share(pair, pairs) * jitter(noise_of_a_connection);
                test.ceiling = ByteRate{full_rate * 1.02};
                test.moving = rate == 0 ? Seconds{} : 3.25 * slice;
                disturb(test);
                if (rate == 0) test.failure = "no progress";
                for (unsigned i = 0; rate != 0 && i < samples_of_a_test; ++i)
                    test.rates.push_back(rate * jitter(noise));
                if (rate != 0)
                    test.latency = Latency{Seconds{2e-6}, Seconds{3e-6}, Seconds{4e-6}, Seconds{9e-6}};
            }
            for (Edge& pair : pairs) std::swap(pair.from, pair.to);
            now += 3.5 * slice + Seconds{100e-6} * real(pairs.size());
        }
        if (std::ranges::any_of(tests, [](const PairTest& c) { return c.failure.has_value(); }))
            now += Seconds{1.5};
        return tests;
    }

    std::map<unsigned, std::string> losses() override {
        std::map<unsigned, std::string> lost;
        for (const auto& [rank, time] : deaths)
            if (time <= now) lost[rank] = "it was lost";
        return lost;
    }

    Seconds elapsed() const override { return now; }

    // Nearly normal.
    double jitter(double sigma) {
        const std::uint64_t bits = draw(seed, ++draws_);
        double sum = 0;
        for (const unsigned shift : {0U, 16U, 32U}) sum += real((bits >> shift) & 0xffffU) / 0x8000 - 1;
        return std::exp(sigma * sum);
    }

    std::uint64_t draws_ = 0;
};

}  // namespace wiregap

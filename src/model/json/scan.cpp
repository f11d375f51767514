#include "model/json/scan.hpp"

namespace wiregap {

WIREGAP_JSON(ScanPort, rank, device, rail, gpu, leaf)
WIREGAP_JSON(LostRank, rank, why)
WIREGAP_JSON(Latency, min, p50, p99, max)

WIREGAP_JSON_KEYS(extern, Incast) {
    WIREGAP_MEMBERS(receiver, senders, lost, marked, failure, wrong_data)
    key("bytes_per_s", value.rate);
    key("ceiling_bytes_per_s", value.ceiling);
    key("seconds", value.time);
    key("paused_seconds", value.paused);
}

WIREGAP_JSON_KEYS(extern, Scan) {
    WIREGAP_MEMBERS(summary, is_conclusive, exclude, rounds, retest_rounds, pairs, pairs_tried)
    key("budget_needed_seconds", value.budget_needed);
    key("usual_bytes_per_s", value.usual);
    key("bytes", value.size);
    WIREGAP_MEMBERS(settings, ports, down, lost, incasts)
}

static void pair_test_keys(auto& value, auto key) {
    key("ceiling_bytes_per_s", value.ceiling);
    key("latency_seconds", value.latency);
    key("samples_bytes_per_s", value.rates);
    key("from_port", value.ports.from);
    key("to_port", value.ports.to);
    WIREGAP_MEMBERS(purpose, round, step, failure, bound_by_cpu)
}

static void stall_keys_of_pair_test(auto& value, auto key) {
    key("moving_seconds", value.moving);
    WIREGAP_MEMBERS(stalls, link_downs)
}

// Few tests have these keys, which keeps the record of a large cluster small.
static Json with_stalls(Json json, const PairTest& test) {
    json["sustained_bytes_per_s"] = test.sustained_rate();
    stall_keys_of_pair_test(test, WriteKey{json});
    return json;
}

void append_pair_tests(std::string& text, const Scan& scan, bool of_survey) {
    // One object serves them all, which saves most of the time.
    Json json{{"source", "wiregap"}, {"workload", Workload::write}, {"bytes", scan.size}, {"ranks", 2}};
    const char* separator = "";
    text += '[';
    for (const PairTest& test : scan.tests) {
        if ((test.purpose == Purpose::survey) != of_survey) continue;
        const WriteKey key{json};
        const ScanPort& from = scan.ports[test.ports.from];
        const ScanPort& to = scan.ports[test.ports.to];
        key("from", from.rank);
        key("to", to.rank);
        key("from_device", from.device);
        key("to_device", to.device);
        key("bytes_per_s", test.rate());
        key("verified", test.failure && !test.wrong_data ? std::nullopt : std::optional(!test.wrong_data));
        pair_test_keys(test, key);
        const auto line = [](const Json& entry) {
            return entry.dump(-1, ' ', false, Json::error_handler_t::replace);
        };
        const bool is_steady = test.stalls.empty() && test.link_downs.empty();
        text.append(std::exchange(separator, ","))
            .append("\n    ")
            .append(is_steady ? line(json) : line(with_stalls(json, test)));
    }
    text += "\n  ]";
}

PairTest pair_test_from(const Json& json) {
    PairTest test;
    pair_test_keys(test, ReadKey{json});
    stall_keys_of_pair_test(test, ReadKey{json});
    test.wrong_data = json.at("verified") == false;
    return test;
}

}  // namespace wiregap

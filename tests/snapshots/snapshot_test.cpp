// Pins the text and the JSON of whole answers. `make snapshots` writes them again, and the diff is the
// review.
#include <fmt/core.h>

#include "base/environment.hpp"
#include "render/terminal.hpp"
#include "support/diagnoses.hpp"
#include "support/simulated_scan.hpp"
#include "support/texts.hpp"

namespace wiregap {
namespace {

std::filesystem::path tests_folder() {
    return std::filesystem::path(WIREGAP_SAMPLES).parent_path().parent_path();
}

std::string contents_of(const std::filesystem::path& file) {
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    return text.str();
}

// The findings and the diagnosis, with an object on each line and four digits in each figure.
std::string judged_part_of_json(const Record& record) {
    const std::string json = to_json_text(record);
    const std::size_t start = json.find("\n  \"findings\"");
    const std::size_t end = std::min(json.find("\n    \"plan\"", start), json.find("\n  \"scan\"", start));
    std::istringstream lines(json.substr(start, end - start));
    std::string part;
    for (std::string line; std::getline(lines, line);) {
        const std::size_t indent = line.find_first_not_of(' ');
        if (indent == std::string::npos) continue;
        const std::size_t value = line.find("\": ") + 3;
        if (value > 2 && std::isdigit(line[value]) != 0)
            line = fmt::format("{}{:.4g},", line.substr(0, value), std::stod(line.substr(value)));
        part += (indent == 2 || line[indent] == '{' ? '\n' : ' ') + line.substr(indent);
    }
    return part + '\n';
}

std::string snapshot_of(const std::string& title, const std::string& text, const Record& record) {
    return fmt::format("==== {}\n{}---- JSON{}\n", title, text, judged_part_of_json(record));
}

void expect_snapshot(const std::string& name, const std::string& text) {
    const std::filesystem::path file = tests_folder() / "snapshots" / (name + ".txt");
    if (from_environment("WIREGAP_WRITE_SNAPSHOTS")) std::ofstream(file) << text;
    EXPECT_EQ(contents_of(file), text);
}

TEST(Snapshot, Samples) {
    std::string all;
    for (const std::string& tool : sampled_tools()) {
        const Record record = explained(sample(tool), 400);
        all += snapshot_of(tool + " at 400 Gb/s", render_explanation(record, {}), record);
    }
    expect_snapshot("samples", all);
}

TEST(Snapshot, ReleasedRecords) {
    std::string all;
    for (const char* name : {"diagnose", "disk", "explain", "load", "moe", "shallow", "sweep", "write"}) {
        const Record record =
            explained(contents_of(tests_folder() / "cli/released" / fmt::format("1-{}.json", name)));
        all += snapshot_of(name, render_explanation(record, {}), record);
    }
    expect_snapshot("released", all);
}

TEST(Snapshot, SimulatedRuns) {
    std::string all;
    const auto run = [&](const std::string& what, const std::string& line, const Cluster& cluster,
                         Truth truth = {}) {
        truth.noise = 0.01;
        const Record record = simulate(line, cluster, truth, 7).record;
        const std::string text = record.diagnosis ? render_diagnosis(record, *record.diagnosis, {}) : "";
        all += snapshot_of(line + ", " + what, text + render_findings(record, {}), record);
    };
    const Cluster two = roce_cluster(2, 1, 1), four = roce_cluster(4, 1, 1);
    const auto slower_if = [](auto applies, double factor) {
        return [=](const Plan& plan) { return applies(plan) ? factor : 1; };
    };
    const auto on_gpus = [](const Plan& plan) { return plan.gpu.has_value(); };
    const auto by = [](DataPath path) {
        return [=](const Plan& plan) { return plan.gpu ? std::set{path} : std::set<DataPath>(); };
    };
    Cluster unrated = four, narrow = two, crowded = roce_cluster(2, 2, 2), disk = local_cluster("none", 1);
    for_each_nic(unrated, [](Nic& nic) { nic.ports[0].rate.reset(); });
    narrow.hosts[0].nics[0].pcie = {{"0000:01:00.0", 8, 8, 16, 16}};
    narrow.hosts[1].nics[0].ports[0].mtu = 1024;
    Cluster striped = roce_cluster(2, 2, 1);
    for (Rank& rank : striped.ranks) rank.more_rails = {"nic1"};
    for (Rank& rank : crowded.ranks) rank.device = "nic0";
    disk.ranks[0].storage = {.path = "data", .file_system = "xfs", .size = 4096_MiB, .alignment = 512};
    disk.engines = {Engine::uring, Engine::sync};

    run("healthy", "diagnose allreduce", four);
    run("healthy", "diagnose allreduce --algo naive-ring", four);
    run("healthy", "diagnose write -s 16K -t 1", two);
    run("healthy", "diagnose write --bidirectional", two);
    run("healthy", "diagnose pingpong", two);
    run("healthy", "diagnose write --budget 1s", two);
    run("healthy", "diagnose write --rails 2", striped);
    run("healthy", "diagnose moe --tokens 128 --skew 1", roce_cluster(4, 1, 2));
    run("slow cores", "diagnose allreduce", roce_cluster(2, 4, 4), {.sums = {10e9}, .copies = {10e9}});
    run("a slow library", "diagnose allreduce --library gloo", four,
        {.slowdown = slower_if([](const Plan& plan) { return plan.library.has_value(); }, 3)});
    run("loss", "diagnose write", two, {.loss = 0.01});
    run("loss", "bench write", two, {.loss = 0.01});
    run("loss with no counters", "diagnose write", two, {.loss = 0.01, .has_counters = false});
    run("a limit on each stream", "diagnose write", two, {.stream = {5e9}});
    run("a slow host", "diagnose allreduce", four, {.slow_hosts = {{"host2", gigabits(25)}}});
    run("a slow host, no rating", "diagnose allreduce", unrated, {.slow_hosts = {{"host2", gigabits(25)}}});
    run("healthy, no rating", "diagnose allreduce", unrated);
    run("a shared uplink", "diagnose allreduce", four, {.uplink = {20e9}});
    run("a narrow slot", "diagnose write", narrow, {gigabits(58)});
    run("a narrow slot", "bench write", narrow, {gigabits(58)});
    run("ranks on one NIC", "diagnose allreduce", crowded);
    run("stalls", "diagnose write", two, {.disturb = [count = 0](const Plan& plan, Repeat& repeat) mutable {
            if (repeat.sample.wall < Seconds{0.3} || ++count % 3 != 0) return;
            repeat.sample.wall += Seconds{0.5};
            repeat.sample.pauses.push_back({plan.pairs.at(0).from, Seconds{0.5}});
        }});
    for (const Distance distance : {Distance::one_switch, Distance::system})
        run(fmt::format("slow GPUs at {}", name(distance)), "diagnose write", with_gpus(two, 32, distance),
            {.slowdown = slower_if(on_gpus, 2), .paths = by(DataPath::peermem)});
    run("slow peer copies", "diagnose allreduce --library nccl",
        with_gpus(local_cluster("shm", 2), 8, Distance::system),
        {.copies = {4.5e9}, .paths = by(DataPath::peer)});
    run("healthy", "diagnose copy", with_gpus(local_cluster("none", 1), 16, Distance::system),
        {.copies = {26e9}});
    run("healthy", "diagnose disk-read --size 4K --depth 1", disk, {.copies = {4e9}});
    expect_snapshot("simulated", all);
}

TEST(Snapshot, SimulatedScans) {
    std::string all;
    for (const double share : {1.0, 0.5, 0.0}) {
        SimulatedScan scan(roce_cluster(4, 1, 1));
        scan.share = [=](Edge pair, const auto& /*all*/) { return pair.from == 2 ? share : 1; };
        scan.run();
        all += snapshot_of(fmt::format("port 2 sends at {} of the rate", share), render_scan(scan.record, {}),
                           scan.record);
    }
    expect_snapshot("scans", all);
}

}  // namespace
}  // namespace wiregap

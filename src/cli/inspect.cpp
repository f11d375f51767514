#include "cli/inspect.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "cli/output.hpp"
#include "diagnosis/explain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/descriptor.hpp"
#include "probe/probe.hpp"
#include "readers/read.hpp"
#include "transport/transports.hpp"

namespace wiregap {
namespace {

Input read_file(const std::string& path, std::size_t room) try {
    Input input{path == "-" ? "standard input" : path, ""};
    const auto refuse = [&] {
        throw UsageError(
            fmt::format("{}: more than {} of text in all; keep the lines that matter, as with grep",
                        input.name, text(largest_text)));
    };
    const Descriptor file(or_throw(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                                   "cannot read " + input.name));
    struct stat status {};
    fstat(file.get(), &status);
    if (static_cast<std::size_t>(status.st_size) > room) refuse();
    // Pages that are never touched cost nothing.
    input.bytes.reserve(S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 128UL << 20U);
    if (isatty(file.get()) != 0) complain("paste the text, then press Enter and Ctrl-D");
    std::array<char, 1U << 16U> piece{};
    while (const ssize_t count =
               or_throw(read(file.get(), piece.data(), piece.size()), "cannot read " + input.name)) {
        if (input.bytes.size() + static_cast<std::size_t>(count) > room) refuse();
        input.bytes.append(piece.data(), static_cast<std::size_t>(count));
    }
    return input;
} catch (const RunError& error) {
    throw UsageError(error.what());
}

Record read_files(const Inspection& inspection) {
    if (inspection.files.empty()) throw UsageError("give the files to explain, or - for standard input");
    std::vector<Input> inputs;
    std::size_t room = largest_text.count;
    for (const std::string& path : inspection.files) {
        if (std::error_code ignored;
            inspection.json && std::filesystem::equivalent(path, *inspection.json, ignored))
            throw UsageError("--json would overwrite " + path + "; name another file");
        room -= inputs.emplace_back(read_file(path, room)).bytes.size();
    }
    return inspection.is_topo ? read_hwloc(std::move(inputs[0])) : read_inputs(std::move(inputs));
}

Record probe_this_host() {
    const Probe probe;
    std::vector<Nic> nics = probe.rdma_nics();
    Record record;
    try {
        // Only a device that is open tells its MTU.
        for (const Nic& opened :
             nics.empty() ? nics : find_transport("verbs").load().survey({"127.0.0.1", std::nullopt})) {
            const auto nic = std::ranges::find(nics, opened.name, &Nic::name);
            for (std::size_t i = 0; nic != nics.end() && i < std::min(nic->ports.size(), opened.ports.size());
                 ++i) {
                nic->ports[i].mtu = opened.ports[i].mtu;
                nic->ports[i].best_mtu = opened.ports[i].best_mtu;
            }
        }
    } catch (const RunError& error) {
        record.notes.push_back(fmt::format("The ports' MTUs are unknown: {}.", error.what()));
    }
    record.cluster.hosts = {probe.host(std::move(nics))};
    return record;
}

}  // namespace

ExitCode inspect(const Inspection& inspection) {
    if (inspection.json) check_record_path(*inspection.json);
    Record record =
        inspection.is_topo && inspection.files.empty() ? probe_this_host() : read_files(inspection);
    if (inspection.is_topo) {
        record.cluster.link_rate = inspection.link_rate;
        apply_rules(record);
    } else {
        explain(record, {inspection.link_rate, inspection.nodes, inspection.nics});
    }
    for (const std::string& note : record.notes) complain(note);
    if (inspection.json) save_record(*inspection.json, record);
    if (inspection.json != "-")
        print((inspection.is_topo ? render_topology : render_explanation)(record, stdout_style()));
    const bool has_problem = std::ranges::count(record.findings, Severity::problem, &Finding::severity) != 0;
    return inspection.fail_on_problem && has_problem ? ExitCode::gate_failed : ExitCode::ran;
}

ExitCode show_rules(const ShowRules& shown) {
    const Rule* rule = find_rule(shown.id.value_or(""));
    if (shown.id && rule == nullptr)
        throw UsageError(
            fmt::format("there is no rule '{}'; wiregap rules lists them, and docs/method.md the causes that "
                        "only experiments find",
                        *shown.id));
    print(rule != nullptr ? render_rule(*rule, stdout_style()) : render_rules(stdout_style()));
    return ExitCode::ran;
}

}  // namespace wiregap

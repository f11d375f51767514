// An error says which causes are possible, and the evidence of the hosts decides among them.
#include "analysis/failure.hpp"

#include <re2/re2.h>

#include "analysis/catalogue.hpp"
#include "causes/all.hpp"
#include "causes/cause.hpp"
#include "evidence/stalls.hpp"

namespace wiregap {
namespace {

struct Failure {
    const char* pattern;
    const char* meaning;
    // Each is named if its check finds it, and is a suspect if nothing rules it out.
    std::vector<const Cause*> candidates;
    const Cause* otherwise = nullptr;  // that the error itself proves
    const char* remedy = nullptr;      // if the error says more than that cause does
};

// The first that matches counts, so a port's own error comes before a library's words around it.
const std::vector<Failure>& failures() {
    using namespace causes;
    static const std::vector<Failure> all{
        {"has wrong data", "Data was damaged on its way.", {}, &wrong_data},
        {R"(\(status 4,|(?:error |status=|PROT_ERR\()4\b.*vendor[ _]err)",
         "A NIC was refused access to memory that it had registered.",
         {&acs_redirect, &iommu_translation, &gdr_off}},
        {R"(\(status 12,|(?:error |status=|EXC_ERR\()12\b.*vendor[ _]err|ibv_modify_qp.*(?:timed out|unreachable|No route)|rdma_cm on .* did not reach)",
         "A queue pair did not reach its peer.",
         {&roce_gid_wrong, &link_errors, &mtu, &fabric_pause},
         &unreachable_paths},
        {R"(ibv_(?:reg_mr|create_cq|create_qp).*(?:Cannot allocate memory|locked))",
         "Memory could not be registered.",
         {&memlock_limit, &gdr_off}},
        {"(?:creating|extend).*(?:shared memory segment|/dev/shm)",
         "Shared memory ran out.",
         {},
         &shm_too_small},
        {"was lost|was ended by SIG|has been silent",
         "A rank's process or its host went away.",
         {},
         &rank_lost},
        {R"(stuck in ncclCommInit|\bnccl.*(?:Connection (?:refused|timed out|reset)|No route to host))",
         "NCCL's ranks did not reach each other while it started.",
         {},
         &library_error,
         "Set NCCL_SOCKET_IFNAME to an interface on which all hosts reach each other, and check their "
         "firewalls. NCCL_DEBUG=INFO shows the addresses that it tries."},
        {R"(\bnccl.*out of memory)",
         "A GPU's memory ran out.",
         {},
         &library_error,
         "End the other processes on those GPUs, which nvidia-smi lists, or give a smaller --size."},
        {"no progress for|has been stuck in|gave up waiting",
         "The traffic stopped.",
         {&acs_redirect, &iommu_translation, &unreachable_paths, &nvlink_down, &roce_gid_wrong,
          &fabric_pause}},
        {R"(\bnccl[A-Z]\w*|NCCL error)", "NCCL reported an error.", {&nvlink_down}, &library_error},
    };
    return all;
}

// All the candidates are faults of RDMA ports or of GPUs.
bool may_apply(const Cause& cause, const Record& record) {
    if ((cause.slows & (part::network | part::wire)) == 0) return mentions_gpus(record);
    return !record.cluster.ranks.empty() && transport_of(record.cluster).is_rdma;
}

// A rank that waited for another names that one last.
std::vector<unsigned> ranks_in(const std::string& error, const Cluster& cluster) {
    static const RE2 named(R"(\brank (\d{1,6})\b)");
    std::set<unsigned> ranks;
    re2::StringPiece rest(error);
    for (unsigned rank = 0; RE2::FindAndConsume(&rest, named, &rank);) {
        if (contains(error, "waiting for rank")) ranks.clear();
        if (rank < cluster.ranks.size()) ranks.insert(rank);
    }
    return {ranks.begin(), ranks.end()};
}

}  // namespace

bool diagnose_failure(Record& record) {
    if (!record.error || record.scan || !record.reports.empty()) return false;
    const std::string& error = *record.error;
    const auto failure = std::ranges::find_if(
        failures(), [&](const Failure& one) { return RE2::PartialMatch(error, one.pattern); });
    if (failure == failures().end()) return false;

    std::optional<Finding> found;
    std::vector<Suspect> suspects;
    for (const Cause* cause : failure->candidates) {
        const Result result = check(*cause, record);
        const auto* finding = std::get_if<Finding>(&result);
        if (finding != nullptr && finding->severity == Severity::problem && !found) {
            found = *finding;
        } else if (finding != nullptr) {
            suspects.insert(suspects.begin(), {finding->rule, finding->evidence, finding->remedy});
        } else if (const auto* unknown = std::get_if<Unknown>(&result);
                   unknown != nullptr && may_apply(*cause, record)) {
            suspects.push_back({std::string(cause->id), std::string(cause->title), std::string(cause->fix)});
        }
    }
    const std::vector<unsigned> ranks = ranks_in(error, record.cluster);
    const std::string where =
        ranks.empty() ? "" : fmt::format(" It showed on {}.", describe_rank(record.cluster, ranks[0]));
    if (!found && failure->otherwise != nullptr)
        found = failure->otherwise->finding(Severity::problem, ranks, "",
                                            failure->remedy != nullptr ? failure->remedy : "");

    Diagnosis& diagnosis = record.diagnosis ? *record.diagnosis : record.diagnosis.emplace();
    diagnosis.summary =
        failure->meaning + where + (found && !found->evidence.empty() ? ' ' + found->evidence : "");
    diagnosis.verdict = found ? parse_name<Verdict>(name(found->layer)) : Verdict::inconclusive;
    diagnosis.cause = found ? std::optional(found->rule) : std::nullopt;
    diagnosis.remedy =
        found ? found->remedy
              : "Run wiregap scan on these hosts, which tries each port alone and goes on after a failure.";
    diagnosis.command.clear();
    diagnosis.budget_needed.reset();
    suspects.resize(found ? 0 : std::min<std::size_t>(suspects.size(), 3));
    diagnosis.suspects = std::move(suspects);
    if (!found) return true;

    found->evidence = diagnosis.summary;
    if (found->ranks.empty()) found->ranks = ranks;
    std::erase_if(record.findings, [&](const Finding& other) { return other.rule == found->rule; });
    record.findings.insert(record.findings.begin(), *found);
    return true;
}

}  // namespace wiregap

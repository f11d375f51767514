#include <fmt/core.h>

#include "job/control/rendezvous.hpp"

namespace wiregap {
namespace {

// Ends with the line to run.
std::string remedy_for_other_token(const Membership& self, const std::string& root_host) {
    if (!self.passing_command.empty())
        return fmt::format("Give all ranks one token: export {}=$(head -c 24 /dev/urandom | base64); {} ...",
                           token_variable, self.passing_command);
    const std::string fetch = fmt::format("export {}=$(ssh {} cat {})", token_variable, root_host,
                                          self.token.file.value_or(token_file));
    if (self.rank != 0)
        return fmt::format("If {} is set for rank 0, give it the same value here. If not, run this here: {}",
                           token_variable, fetch);
    if (self.token.file) return "If it is a rank of this job, run this there and start it again: " + fetch;
    return fmt::format(
        "If it is a rank of this job, run this there with rank 0's value and start it again: export {}=VALUE",
        token_variable);
}

}  // namespace

std::string explain_mismatch(const Membership& self, const Link& link) {
    const bool is_root = self.rank == 0;
    const std::string event =
        is_root ? fmt::format("rank 0 turned away a process at {}", link.remote_address().to_string())
                : fmt::format("rank {} was turned away at {}:{}", self.rank, self.host, self.port);
    if (link.handshake().state() == Handshake::State::other_protocol)
        return event + ": the two do not speak the same protocol. Run one version of wiregap on all hosts";
    if (link.handshake().state() == Handshake::State::other_job)
        return fmt::format(
            "{}: the two belong to different jobs, and this one {}. Give each job a port of its own, with "
            "--rendezvous HOST:PORT",
            event, self.job_id.empty() ? "has no launcher's job id" : "is " + self.job_id);
    // Rank 0 may have been given 0.0.0.0, so it names the address that was dialled.
    return fmt::format("{}: their tokens differ, and this rank's comes from {}. {}", event, self.token.source,
                       remedy_for_other_token(self, is_root ? link.local_address().to_string() : self.host));
}

}  // namespace wiregap

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/heartbeat.hpp"
#include "job/control/token.hpp"
#include "model/request.hpp"

namespace wiregap {

struct Membership {
    unsigned rank = 0;
    unsigned world = 0;
    std::string host;  // of rank 0
    std::uint16_t port = 0;
    std::vector<int> listeners{};  // rank 0's sockets, if they already listen on that port
    Token token{};
    std::string job_id{};           // the launcher's, which all ranks must share as they do the token
    std::string passing_command{};  // how the launcher hands WIREGAP_TOKEN to all ranks, if it can
};

struct Failure {
    ExitCode code = ExitCode::run_failed;
    std::string message;
    bool from_rank_0 = false;     // which has then reported it too
    bool is_turned_away = false;  // this rank was not admitted, so it must report for itself
};

// The control connections of a job, in a star around rank 0. A thread of its own exchanges heartbeats and
// watches this rank's worker threads, so a rank that dies, stops or hangs is named within the timeout.
class Group {
public:
    // Runs on the group's thread, and must end the process: the main thread may be stuck in a vendor's call.
    using OnFailure = std::function<void(const Failure&)>;
    // Runs on that thread too, when rank 0 has turned a process away and goes on waiting for its ranks.
    using OnWarning = std::function<void(const std::string&)>;

    // Returns when every rank has arrived with the same terms. A job that `survives` goes on without any rank
    // but 0 that is lost or never arrives.
    Group(const Membership& membership, Terms terms, Seconds timeout, Heartbeat& heartbeat,
          OnFailure on_failure, OnWarning on_warning, bool survives = false);
    ~Group();

    // Rank 0 can reach all the others, and they only rank 0. It does not wait.
    void send(unsigned rank, std::string message);
    // Waits for that rank's next message. None comes from a lost rank, nor from rank 0 once it has finished.
    std::optional<std::string> receive(unsigned rank);
    // Why, by rank.
    std::map<unsigned, std::string> losses();

    // Rank 0 passes the job's exit code and every rank gets it.
    ExitCode finish(ExitCode code = ExitCode::ran);
    // Ends the job on every rank.
    [[noreturn]] void fail(ExitCode code, const std::string& message);

    // The same from any thread, which must then wait for the process to end.
    void report(ExitCode code, const std::string& message);

    // This host's address on the network that joins the ranks.
    std::string local_address() const;

private:
    class Control;
    std::unique_ptr<Control> control_;
};

// While it lives, a library that aborts, crashes or throws on a thread of its own fails the job like any
// other error: with the reason, and the record saved.
class CrashHandler {
public:
    CrashHandler(unsigned rank, Group& group, Heartbeat& heartbeat);
    CrashHandler(const CrashHandler&) = delete;
    CrashHandler& operator=(const CrashHandler&) = delete;
    ~CrashHandler();
};

}  // namespace wiregap

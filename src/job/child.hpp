#pragma once

#include <sys/types.h>

#include <span>

#include "base/descriptor.hpp"
#include "base/heartbeat.hpp"
#include "job/orders.hpp"
#include "model/request.hpp"

namespace wiregap {

// Carries out a rank's orders in a child process, and starts a new one whenever a plan needs the library with
// other ranks or other variables. NCCL reads its settings once, so no one process could try two.
//
// The rank itself never touches the GPU, which may admit only one process. It can therefore also end a child
// that hangs, and go on.
class ChildWorker {
public:
    // The child is this program again, with the same arguments.
    ChildWorker(std::span<const std::string> arguments, const Request& request, unsigned rank,
                std::string control_address, Heartbeat& heartbeat);
    ChildWorker(const ChildWorker&) = delete;
    ChildWorker& operator=(const ChildWorker&) = delete;
    ~ChildWorker() { end(); }

    Answer execute(const Order& order);

private:
    // What a library cannot change once it has started.
    struct Start {
        std::vector<unsigned> group;
        std::map<std::string, std::string> variables;
        Pin pin;  // and not its CPUs, since all ranks must start anew or none
        bool operator==(const Start&) const = default;
    };

    void start(const std::map<std::string, std::string>& variables);
    Answer ask(const Order& order);
    // Returns how it ended, in words.
    std::string end();

    std::vector<std::string> arguments_;
    const Request& request_;
    unsigned rank_;
    std::string control_address_;
    Heartbeat& heartbeat_;
    pid_t child_ = 0;
    Descriptor socket_;
    std::optional<Start> started_;  // of the child's library
    bool has_started_before_ = false;
    bool has_failed_ = false;     // so the child's library may be of no more use
    std::vector<Order> surveys_;  // which a new child must hear again
};

// If a ChildWorker started this process, this serves it and never returns.
void serve_parent_if_any(const Request& request);

}  // namespace wiregap

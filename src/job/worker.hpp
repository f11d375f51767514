#pragma once

#include <functional>
#include <map>
#include <memory>

#include "job/orders.hpp"
#include "job/threads.hpp"
#include "probe/cpus.hpp"
#include "probe/probe.hpp"
#include "probe/scheduling.hpp"
#include "workload/disk/test_file.hpp"
#include "workload/session.hpp"

namespace wiregap {

inline LocalHints hints_for(const Request& request, std::string control_address) {
    return {.control_address = std::move(control_address),
            .gid_index = request.gid_index,
            .pkey = request.pkey,
            .by_rdma_cm = request.by_rdma_cm,
            .provider = request.provider.value_or("")};
}

// What a rank has of its own.
struct RankSetup {
    unsigned rank = 0;
    Request request;
    LocalHints hints;
    std::function<const Backend&(const std::string& transport)> load;
};

// Carries out rank 0's orders on one rank.
class RankWorker {
public:
    RankWorker(RankSetup setup, Heartbeat& heartbeat);

    // Errors name this rank. After one, connections stay open, so that the peers do not fail first.
    Answer execute(const Order& order);

private:
    struct Part {
        Plan plan;
        Endpoint endpoint;
        std::string cpus;
        GpuContext* gpu = nullptr;
        Region memory{};
        std::unique_ptr<Session> session{};
        std::unique_ptr<RankThreads> threads = std::make_unique<RankThreads>();  // ends before the session
        std::vector<Counters> ports_before{};
        Counters own_before{};
        std::vector<Probe::CoreTicks> ticks_before{};
    };

    Answer perform(const Order& order);
    Answer survey(const std::string& transport);
    Answer wake_gpu(std::optional<unsigned> number);
    Answer make_file(Bytes size);
    Answer open(const Order& order, unsigned plan_rank);
    Answer run(Part& part, const WaitPolicy& policy, Seconds start);
    Answer check(Part& part, const WaitPolicy& policy);
    Answer attempt(const Order& order);
    std::vector<std::uint64_t> link_downs(const Endpoint& endpoint);
    std::vector<Counters> port_counters(const Part& part) const;
    Region memory_for(const Part& part, const Backend& backend, Bytes room) const;
    std::unique_ptr<Session> session_for(const Part& part, const Backend& backend) const;
    void move_to(const std::string& cpus);
    std::string activity(const Order& order) const;

    RankSetup setup_;
    Heartbeat& heartbeat_;
    Probe probe_;
    FreezeWatch freezes_;
    Seconds frozen_at_check_{};
    Seconds descheduled_{};  // since the last check: in a run queue, or by the hypervisor
    std::map<std::pair<std::string, unsigned>, std::uint64_t> first_link_downs_;  // by NIC and port
    NetworkVariables variables_ = users_network_variables();
    std::string allowed_cpus_ = cpus::allowed();
    std::string cpus_ = allowed_cpus_;
    Host host_;
    std::vector<const Backend*> libraries_;
    bool has_confined_library_ = false;
    std::optional<TestFile> file_;
    std::map<std::size_t, Part> parts_;
};

}  // namespace wiregap

#pragma once

// What rank 0 tells a rank to do, itself included, and what the rank answers.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/contract.hpp"
#include "backend/libraries/device_variables.hpp"
#include "model/cluster.hpp"
#include "model/measurement.hpp"
#include "model/report.hpp"
#include "model/request.hpp"

namespace wiregap {

WIREGAP_ENUM(OrderKind, survey, wake_gpu, make_file, open, connect, prepare, run, check, disconnect, close,
             leave);

struct Order {
    OrderKind kind = OrderKind::survey;
    bool may_fail = false;                // answer with an error instead of ending the job
    std::optional<Seconds> timeout{};     // if shorter than --timeout
    std::optional<unsigned> plan_rank{};  // the rank's number in the plan, if that is for a part of the job
    std::string transport{};              // survey
    std::size_t session = 0;              // open to check
    std::optional<Plan> plan{};           // open
    std::vector<unsigned> group{};        // open: the job's ranks that the plan is for, if not all
    std::string cpus{};                   // open
    Bytes room{};                        // open: the least size of a new buffer, which later plans will share
    bool on_one_host = false;            // open
    std::vector<Addresses> addresses{};  // connect: from its peers, by thread
    std::uint64_t operations = 0;        // prepare
    std::uint64_t epoch = 0;             // prepare
    bool is_crowded = false;             // run: its machine has too few cores
    Seconds start{};                     // run: on its machine's monotonic clock
    std::optional<unsigned> gpu{};       // wake_gpu
    std::optional<Bytes> file_size{};    // make_file: of a new one, if it is this rank's turn
};

struct Answer {
    std::optional<std::string> error{};
    std::optional<Host> host{};          // survey
    std::vector<std::string> devices{};  // survey: this rank's --device
    NetworkVariables variables{};        // survey: those in its environment
    std::vector<MemoryChoice> memory{};  // survey: its --memory
    std::vector<Gpu> gpus{};             // survey and wake_gpu: those that it sees
    std::string why_no_gpu{};
    double made = 1;                          // make_file: the share that is done
    Rank rank{};                              // survey: what it may use
    std::string version{};                    // survey: of a library
    std::vector<Addresses> addresses{};       // open: for its peers, by thread
    Seconds heard{};                          // when the order arrived, on the machine's monotonic clock
    Seconds took{};                           // from then to this answer
    Seconds off_core{};                       // how long the rank was kept from running since its last check
    Seconds frozen{};                         // the part of that for which it was stopped
    std::vector<Seconds> pauses{};            // run
    std::vector<std::uint64_t> link_downs{};  // check: by rail, since the job began
    Seconds start{}, end{};                   // run: on the same clock
    std::vector<Seconds> operation_times{}, entries{};
    Seconds lining_up{};
    Timings timings{};
    double cpu_load = 0;
    std::optional<std::string> wrong_data{};  // check
    std::vector<Counters> port_counters{};    // by rail
    Counters own_counters{};
    std::optional<Route> route{};
    std::set<DataPath> paths{};
    std::optional<NcclLog> nccl{};  // what is new in its log
    std::map<std::string, std::string> signs{};
};

// Makes each rank's own order, so that none holds what only other ranks need. It is called once for each.
using OrderFor = std::function<Order(unsigned rank)>;
inline OrderFor to_all(Order order) {
    return [order = std::move(order)](unsigned /*rank*/) { return order; };
}

// How long a rank may wait without progress. A library that is slow to start gets five times that to connect.
inline Seconds timeout_of(const Order& order, const Request& request) {
    const bool is_starting = order.kind == OrderKind::connect && library_of(request.library).starts_once;
    return is_starting ? 5 * request.timeout
                       : std::min(request.timeout, order.timeout.value_or(request.timeout));
}

// Takes the addresses out of the answers to `open`, and sorts them by the rank that each is for.
std::vector<std::vector<Addresses>> sort_addresses(std::span<Answer> opened, unsigned threads);

std::string encode(const Order& order);
std::string encode(const Answer& answer);
Order decode_order(const std::string& message);
Answer decode_answer(const std::string& message);

}  // namespace wiregap

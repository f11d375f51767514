#pragma once

#include <string>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

// What a pilot has learnt of the path. The defaults suit a fast link over a short distance.
struct Tuning {
    Bytes in_flight = 64_MiB;  // the most that is worth queueing
    Bytes pipe{};              // the rate times the round trip: the least that keeps the link busy
    std::optional<ByteRate> rate{};
};

// The request's choices, tuned values for the rest, and all within the devices' limits. Where a choice had to
// give way, `notes` says so.
Plan plan_for(const Request& request, const Cluster& cluster, const std::vector<std::string>& devices,
              Bytes size, const Tuning& tuning = {}, std::vector<std::string>* notes = nullptr);

// With the GPUs and the engines that the job turned out to have.
Request as_placed(Request request, const Cluster& cluster);

// Plain writes between these pairs, keeping only what selects the path: memory, traffic class and SL.
Request request_on_the_path_of(const Request& request, std::vector<Edge> edges);

// With the settings that its library imposes, if it names one.
Request as_used(const Request& request, const Cluster& cluster, Bytes size);

// The pairs of a point-to-point request.
std::vector<Edge> edges_of(const Request& request, unsigned ranks);
// The same, or for a collective, pairs that load the ports as it does.
std::vector<Edge> edges_of(const Request& request, const Cluster& cluster);

Bytes default_size(Workload workload);

}  // namespace wiregap

#pragma once

#include <sstream>

#include "cli/parser/command_line.hpp"
#include "plan/planner.hpp"

namespace wiregap {

// From a command line without the program's name.
inline Job job_of(const std::string& line) {
    std::istringstream stream("wiregap " + line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
    return std::get<Job>(parse_options(words, [](const std::string&) { return std::nullopt; }));
}

// From what follows "wiregap bench", which must name one size.
inline Plan plan_of(const std::string& line, const Cluster& cluster) {
    const Request request =
        job_of("bench " + line + " --ranks " + std::to_string(cluster.ranks.size())).request;
    return plan_for(request, cluster, cluster.devices(), request.sizes.at(0));
}

}  // namespace wiregap

#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compare/noise.hpp"
#include "model/record.hpp"

namespace wiregap {

// Settings, versions or hardware in words, by name. What is not known is absent.
using Facts = std::map<std::string, std::string>;

// `rough` was worked out from rounded figures or is a mean, and `chosen` was left to a pilot.
enum class Sizing { exact, rough, chosen };

// One result of one side, whether a run, a scan or another tool gave it.
struct Figure {
    std::string workload;
    std::optional<Bytes> bytes{};
    Sizing sizing = Sizing::exact;
    std::string variant{};                              // what it must share with another to mean the same
    std::shared_ptr<const Facts> settings{};            // never null; all directions of a scan have the same
    std::optional<ByteRate> rate{};                     // 0 for a direction that failed
    std::optional<Seconds> median_time{}, mean_time{};  // in place of a rate
    Noise noise{};
    bool wrong_data = false;
};

// Whether the host's name and the device tell each port of its scan from the others.
bool has_unique_ports(const Record& record);

// Of a diagnosis, only the workload itself. A scan's directions are named by host and device, or by rank.
std::vector<Figure> figures_of(const Record& record, bool by_name);
std::vector<Figure> figures_of(const Report& report);

}  // namespace wiregap

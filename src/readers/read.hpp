#pragma once

#include <string>
#include <vector>

#include "model/record.hpp"

namespace wiregap {

constexpr Bytes largest_text = 512_MiB;

struct Input {
    std::string name;
    std::string bytes;
};

// Other tools' output, hwloc's XML, or one saved record. Throws a UsageError that names the input and says
// why it is of no use.
Record read_inputs(std::vector<Input> inputs);
Record read_hwloc(Input input);

// What a library printed in a run of wiregap's.
Log read_log(std::string_view text);

}  // namespace wiregap

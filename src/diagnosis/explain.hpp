#pragma once

#include "model/record.hpp"

namespace wiregap {

struct Stated {
    std::optional<BitRate> link_rate{};
    std::optional<unsigned> nodes{}, nics{};
};

// Gives a record that was read from text, or saved, its findings and its verdict. What the user states stands
// above what the record says. A diagnosis that was measured stays as it is.
void explain(Record& record, const Stated& stated);

}  // namespace wiregap

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/deepep.hpp"
#include "diagnosis/rules/rule.hpp"

namespace wiregap {
namespace {

Ruling chunk_size_in(const Record& record) {
    const Report* run = internode_run(record);
    if (run == nullptr) return Unknown{};
    // The lines before each best are one sweep.
    std::vector<ByteRate> sweep;
    for (const Row& row : run->rows) {
        if (row.label != "tuning" && sweep.size() > 1) break;
        if (row.label == "tuning") sweep.push_back(row.rate.value_or(ByteRate{}));
    }
    if (sweep.size() < 2) return Unknown{};
    const auto [least, most] = std::ranges::minmax(sweep);
    if (most <= least * 1.25) return Clear{};
    return note(fmt::format("The chunk sizes alone move the rate from {} to {}.", text(least), text(most)));
}

}  // namespace

extern const Rule chunk_size{
    .id = "chunk-size",
    .layer = Layer::algorithm,
    .title = "The pipeline's step suits the path badly.",
    .signal = "In DeepEP's tuning lines, the rate follows the chunk sizes by more than a quarter.",
    .quiet = "A rate that is the same at every chunk size has another cause. Larger is not always better.",
    .fix = "Give your program the chunk sizes of the best line: its defaults were tuned on another machine.",
    .of_a_text = chunk_size_in,
};

}  // namespace wiregap

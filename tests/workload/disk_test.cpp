#include "workload/disk/disk.hpp"

#include <numeric>

#include "support/expect.hpp"

namespace wiregap {
namespace {

TEST(Disk, ARandomPassTakesEachBlockOnceAndSeldomTheNext) {
    for (const std::uint64_t count : {1UL, 2UL, 3UL, 204UL, 1024UL, 1025UL, 50'000UL}) {
        std::vector<std::uint64_t> order, all(count);
        std::iota(all.begin(), all.end(), 0);
        unsigned neighbours = 0;
        for (const std::uint64_t index : all) {
            order.push_back(shuffled(index, count, count));
            neighbours += index != 0 && order[index] == order[index - 1] + 1 ? 1 : 0;
        }
        EXPECT_LE(neighbours, 8) << count;
        std::ranges::sort(order);
        EXPECT_TRUE(order == all) << count;
    }
}

}  // namespace
}  // namespace wiregap

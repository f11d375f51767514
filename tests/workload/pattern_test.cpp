#include "workload/pattern.hpp"

#include "support/expect.hpp"
#include "workload/collective/sums.hpp"

namespace wiregap {
namespace {

TEST(Pattern, AnyWrongBitIsFoundAtItsPlace) {
    Heartbeat heartbeat;
    std::vector<std::byte> memory(20003);
    fill_bytes(memory, seed_of(1), heartbeat);
    EXPECT_FALSE(check_bytes(memory, seed_of(1), heartbeat));
    for (const std::size_t at : {0U, 8191U, 8192U, 20002U}) {
        memory[at] ^= std::byte{16};
        EXPECT_EQ(check_bytes(memory, seed_of(1), heartbeat), at);
        memory[at] ^= std::byte{16};
    }
}

TEST(Pattern, StaleMisroutedAndMisplacedDataAllShow) {
    Heartbeat heartbeat;
    std::vector<std::byte> memory(8192);
    fill_bytes(memory, seed_of(1, 2, 3), heartbeat);
    for (const std::uint64_t other : {seed_of(2, 2, 3), seed_of(1, 3, 3), seed_of(1, 2, 4), seed_of(1, 3, 2)})
        EXPECT_TRUE(check_bytes(memory, other, heartbeat));
    EXPECT_TRUE(check_bytes(std::span(memory).subspan(4096), seed_of(1, 2, 3), heartbeat));
}

TEST(Pattern, TheReductionOfTheLargestJobIsExactInEveryType) {
    Heartbeat heartbeat;
    for (unsigned kind = 0; kind < 28; ++kind) {
        const Numbers numbers{static_cast<Element>(kind % 7), static_cast<Reduction>(kind / 7), 16000, 7};
        const Reducer reduce = reducer_for(numbers.element, numbers.reduction);
        std::vector<std::byte> result(32);
        std::vector<std::byte> input = result;
        fill_numbers(result, numbers, 0, heartbeat);
        EXPECT_TRUE(check_numbers(result, numbers, 0, heartbeat)) << kind;
        for (unsigned rank = 1; rank < numbers.ranks; ++rank) {
            fill_numbers(input, numbers, rank, heartbeat);
            reduce(result.data(), result.data(), input.data(), result.size());
        }
        EXPECT_FALSE(check_numbers(result, numbers, 0, heartbeat)) << kind;
    }
}

TEST(Pattern, AReductionThatMissesAnyRankShows) {
    Heartbeat heartbeat;
    for (unsigned kind = 0; kind < 28 * 20; ++kind) {
        const Numbers numbers{static_cast<Element>(kind % 7), static_cast<Reduction>(kind / 7 % 4), 20, kind};
        const unsigned missing = kind / 28;
        std::vector<std::byte> result(2048);
        std::vector<std::byte> input = result;
        fill_numbers(result, numbers, (missing + 1) % 20, heartbeat);
        for (unsigned step = 2; step < 20; ++step) {
            fill_numbers(input, numbers, (missing + step) % 20, heartbeat);
            reducer_for(numbers.element, numbers.reduction)(result.data(), result.data(), input.data(),
                                                            result.size());
        }
        EXPECT_TRUE(check_numbers(result, numbers, 0, heartbeat)) << kind;
    }
}

}  // namespace
}  // namespace wiregap

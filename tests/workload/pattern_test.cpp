#include "workload/pattern.hpp"

#include "support/expect.hpp"

namespace wiregap {
namespace {

TEST(Pattern, AnyWrongBitIsFoundAtItsPlace) {
    Pulse pulse;
    std::vector<std::byte> memory(20003);
    fill_bytes(memory, seed_of(1), pulse);
    EXPECT_FALSE(check_bytes(memory, seed_of(1), pulse));
    for (const std::size_t at : {0U, 8191U, 8192U, 20002U}) {
        memory[at] ^= std::byte{16};
        EXPECT_EQ(check_bytes(memory, seed_of(1), pulse), at);
        memory[at] ^= std::byte{16};
    }
}

TEST(Pattern, StaleMisroutedAndMisplacedDataAllShow) {
    Pulse pulse;
    std::vector<std::byte> memory(8192);
    fill_bytes(memory, seed_of(1, 2, 3), pulse);
    for (const std::uint64_t other : {seed_of(2, 2, 3), seed_of(1, 3, 3), seed_of(1, 2, 4), seed_of(1, 3, 2)})
        EXPECT_TRUE(check_bytes(memory, other, pulse));
    EXPECT_TRUE(check_bytes(std::span(memory).subspan(4096), seed_of(1, 2, 3), pulse));
}

TEST(Pattern, TheSumOfTheLargestJobIsExactAndMissesNoRank) {
    constexpr unsigned ranks = 16000;
    Pulse pulse;
    std::vector<float> sum(64);
    std::vector<float> addend(sum.size());
    for (unsigned rank = 0; rank < ranks; ++rank) {
        if (rank == ranks - 1) {
            EXPECT_TRUE(check_floats(sum, {7, 0, ranks}, pulse));
        }
        fill_floats(addend, {7, rank, rank + 1}, pulse);
        std::ranges::transform(sum, addend, sum.begin(), std::plus());
    }
    EXPECT_FALSE(check_floats(sum, {7, 0, ranks}, pulse));
}

}  // namespace
}  // namespace wiregap

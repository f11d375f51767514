#include "backend/places.hpp"

#include <set>

#include "support/expect.hpp"

namespace wiregap {
namespace {

Places places_in(Scatter layout, std::uint64_t seed = 1) {
    return {{.transport = "", .devices = {}, .size = 10_B, .blocks = 4, .layout = layout, .seed = seed},
            250_B};
}

TEST(Places, BlocksLieSideBySideOrInEverySecondPlace) {
    EXPECT_THAT(places_in(Scatter::contiguous).blocks, ElementsAre(0, 10, 20, 30));
    EXPECT_THAT(places_in(Scatter::strided).blocks, ElementsAre(0, 20, 40, 60));
}

TEST(Places, RandomBlocksNeverOverlapAndFollowTheSeed) {
    std::set<std::vector<std::size_t>> layouts;
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
        const std::vector<std::size_t> blocks = places_in(Scatter::random, seed).blocks;
        EXPECT_EQ(std::set(blocks.begin(), blocks.end()).size(), 4);
        EXPECT_THAT(blocks, testing::Each(testing::Lt(80)));
        EXPECT_EQ(blocks, places_in(Scatter::random, seed).blocks);
        layouts.insert(blocks);
    }
    EXPECT_GT(layouts.size(), 45);
}

TEST(Places, AWalkVisitsEachRequestsPlace) {
    const Places places = places_in(Scatter::random);
    EXPECT_EQ(places.slots, 3);
    Walk walk(places);
    for (std::uint64_t request = 0; request < 30; ++request)
        EXPECT_EQ(walk.next(), places.of_request(request));
}

}  // namespace
}  // namespace wiregap

#include "base/units.hpp"

#include <rapidcheck.h>

#include "base/errors.hpp"
#include "support/expect.hpp"

namespace wiregap {
namespace {

TEST(Units, SizesArePowersOf1024) {
    for (const char* word : {"4194304", "4096K", "4M", "4m", "4MB", "4MiB", "4 MiB"})
        EXPECT_EQ(parse_bytes(word).count, 4194304) << word;
    EXPECT_EQ(parse_bytes("1.5K").count, 1536);
}

TEST(Units, WhatIsNoSizeIsRefusedWithTheValidForms) {
    for (const char* word : {"", "0", "-1", "1.5", "4X", "M", "2T", "nan", "inf", "1e30", "4Mb"})
        EXPECT_THAT(error_of<UsageError>([&] { parse_bytes(word); }), HasSubstr("such as 4096, 64K")) << word;
}

TEST(Units, RatesAreDecimalAndTellBitsFromBytes) {
    for (const char* word : {"100Gb/s", "100Gbps", "100G", "100gbit", "100GbE", "12.5GB/s", "100000Mb/s"})
        EXPECT_EQ(parse_rate(word).bits_per_s, 100e9) << word;
    for (const char* word : {"100", "100GB", "100GiB/s", "0Gb/s", "fast"})
        EXPECT_THROW(parse_rate(word), UsageError) << word;
}

TEST(Units, ABareTimeIsSeconds) {
    EXPECT_EQ(parse_seconds("20").count(), 20);
    EXPECT_EQ(parse_seconds("500ms").count(), 0.5);
    EXPECT_EQ(parse_seconds("5m").count(), 300);
    EXPECT_THROW(parse_seconds("5 parsecs"), UsageError);
}

TEST(Units, TextHasThreeDigitsAndAnExactUnit) {
    EXPECT_EQ(text(ByteRate{12.5e9}), "12.5 GB/s");
    EXPECT_EQ(text(ByteRate{999.7e6}), "1.00 GB/s");
    EXPECT_EQ(text(BitRate{49.02e6}), "49.0 Mb/s");
    EXPECT_EQ(text(Seconds{1.234e-6}), "1.23 us");
    EXPECT_EQ(text(4_MiB), "4 MiB");
    EXPECT_EQ(text(1025_B), "1025 B");
}

TEST(Units, AnArgumentParsesToItself) {
    EXPECT_TRUE(rc::check([] {
        const Bytes size{*rc::gen::inRange<std::uint64_t>(1, 4096) << *rc::gen::inRange(0U, 28U)};
        RC_ASSERT(parse_bytes(argument(size)).count == size.count);
    }));
}

}  // namespace
}  // namespace wiregap

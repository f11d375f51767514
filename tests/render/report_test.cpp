#include "render/document/document.hpp"
#include "render/exports.hpp"
#include "render/html/page.hpp"
#include "support/diagnoses.hpp"
#include "support/scanned.hpp"
#include "support/texts.hpp"

namespace wiregap {
namespace {

template <class T>
T first_block(const Record& record, const std::string& title) {
    for (const document::Section& section : document::document_of(record).sections)
        for (const document::Block& block : section.blocks)
            if (section.title == title && std::holds_alternative<T>(block)) return std::get<T>(block);
    throw std::logic_error("the report has no such block in " + title);
}

TEST(Axes, EndAtTheFirstRoundFigureThatHoldsAll) {
    const auto labels = [](const document::Axis& axis) {
        std::vector<std::string> all(axis.ticks.size());
        std::ranges::transform(axis.ticks, all.begin(), &document::Axis::Tick::label);
        return all;
    };
    EXPECT_THAT(labels(document::rate_axis(12.5e9)), ElementsAre("0", "5 GB/s", "10 GB/s", "15 GB/s"));
    EXPECT_THAT(labels(document::latency_axis(2e-7, 1e-5)), ElementsAre("100 ns", "1 us", "10 us"));
    EXPECT_THAT(labels(document::size_axis(8, 1024)), ElementsAre("8 B", "32 B", "128 B", "512 B", "2 KiB"));
    EXPECT_DOUBLE_EQ(document::rate_axis(12.5e9).place(3e9), 0.2);
    EXPECT_DOUBLE_EQ(document::ratio_axis(0.6, 1).place(1), 0.5);
    for (const double odd : {0.0, -1.0, 1e100}) {
        EXPECT_LE(document::rate_axis(odd).ticks.size(), 5);
        EXPECT_EQ(document::latency_axis(odd, odd).place(0), 0);
    }
}

TEST(Page, EachStepOfTheWaterfallBeginsWhereTheLastEnded) {
    const Record record = simulate("diagnose allreduce --algo naive-ring", roce_cluster(4, 1, 1)).record;
    const Diagnosis& diagnosis = record.diagnosis.value();
    const auto bars = first_block<document::Bars>(record, "Where the rest went");
    ASSERT_EQ(bars.lines.size(), diagnosis.steps.size() + 2);
    double level = 12.5e9;
    for (std::size_t i = 0; i < diagnosis.steps.size(); ++i) {
        const document::Bars::Span drop = bars.lines[i + 1].spans.back();
        EXPECT_NEAR(drop.from / level, 1, 1e-9);
        EXPECT_NEAR(drop.to / (level /= diagnosis.steps[i].factor), 1, 1e-9);
    }
    EXPECT_EQ(bars.lines.back().figure, text(ByteRate{level}));
}

TEST(Page, ACollectiveAndItsCeilingAreBothInBusbw) {
    const Record own = simulate("bench allreduce --size 16M:64M --algo ring", roce_cluster(4, 1, 1)).record;
    const Measurement& last = own.measurements.back();
    const auto plot = first_block<document::Plot>(own, "Bandwidth against size");
    EXPECT_DOUBLE_EQ(plot.series.at(0).points.back().y, last.rate().bytes_per_s * 1.5);
    EXPECT_NEAR(plot.series.at(1).points.back().y, 12.3e9, 0.1e9);

    const auto pasted =
        first_block<document::Plot>(explained(sample("nccl-tests"), 400), "What the tools printed");
    EXPECT_DOUBLE_EQ(pasted.series.at(0).points.back().y, 24e9);
    EXPECT_NEAR(pasted.series.at(1).points.back().y, 45e9, 0.5e9);
}

TEST(Page, APortsBytesAreThoseOfAllOperations) {
    const Record record = simulate("bench write --size 1M", roce_cluster(2, 1, 1)).record;
    const double moved = real(record.measurements.at(0).total().bytes.count);
    const auto ports = first_block<document::Bars>(record, "Bytes on each port").lines;
    const auto lengths = [&](std::size_t port) {
        return std::pair(ports.at(port).spans[0].to, ports.at(port).spans[1].to);
    };
    EXPECT_EQ(lengths(0), std::pair(moved, 0.0));
    EXPECT_EQ(lengths(1), std::pair(0.0, moved));
}

TEST(Page, ALongRunKeepsItsOneStall) {
    Record record = simulate("bench write", roce_cluster(2, 1, 1)).record;
    std::vector<Sample>& samples = record.measurements.at(0).samples;
    samples.clear();
    for (unsigned i = 0; i < 20000; ++i)
        samples.push_back({1, Seconds{1}, {i == 12345 ? 7U : 1000U}, Seconds{i}});
    const auto points = first_block<document::Plot>(record, "Rate over time").series.at(0).points;
    EXPECT_LE(points.size(), 800);
    const auto stall = std::ranges::min(points, {}, &document::Plot::Point::y);
    EXPECT_EQ(std::pair(stall.x, stall.y), std::pair(12345.5, 7.0));
}

TEST(Page, TheHeatMapHasSendersInItsRows) {
    const auto heat = first_block<document::Heat>(made_up_scan(4, 1, 3), "Every pair");
    std::vector<std::string> figures(heat.squares.size());
    std::ranges::transform(heat.squares, figures.begin(), &document::Heat::Square::figure);
    EXPECT_THAT(figures, ElementsAre("", "100%", "100%", "×",  //
                                     "50%", "", "50%", "×",    //
                                     "100%", "100%", "", "×",  //
                                     "100%", "100%", "100%", ""));
}

TEST(Page, AThousandHostsFitAndTheSlowPortIsStillNamed) {
    const std::array records{made_up_scan(1024, 8, 31)};
    const std::string page = render_html(records);
    EXPECT_LT(page.size(), 5'000'000);
    EXPECT_TRUE(contains(page, "gpu0000 nic1, rank 0") && contains(page, "97.0% were not tried"));
    EXPECT_EQ(first_block<document::Heat>(records[0], "Every pair").labels.size(), 64);
    EXPECT_LT(render_markdown(records).size(), 65536);
    EXPECT_EQ(std::ranges::count(render_csv(records), '\n'), 1 + 8192 * 31);
}

TEST(Page, EveryToolsSampleIsDrawnWithRealNumbers) {
    for (const std::string& tool : sampled_tools()) {
        const std::array records{explained(sample(tool), 100)};
        for (const auto render : {render_html, render_csv, render_markdown})
            EXPECT_THAT(render(records), Not(testing::ContainsRegex("[^a-z](nan|inf)[^a-z]"))) << tool;
    }
}

TEST(Page, ACircleOfBridgesEnds) {
    Record record;
    record.cluster.hosts = {
        {.name = "a", .machine = "", .network = "", .pci = {{"one", "pci0"}, {"one", "one"}}}};
    EXPECT_EQ(first_block<document::Box>(record, "Topology").boxes.at(0).boxes.size(), 1);
}

}  // namespace
}  // namespace wiregap

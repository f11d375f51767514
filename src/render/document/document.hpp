#pragma once

// What a report says, in the order that it says it. The page and the Markdown only lay it out.

#include <string>
#include <variant>
#include <vector>

#include "render/document/axis.hpp"
#include "render/wording.hpp"

namespace wiregap::document {

WIREGAP_ENUM(Tone, plain, muted, good, doubtful, bad, accent);

struct Statement {
    std::string lead, words;
    bool is_command = false;
};

// A verdict or a finding, or without a title a list of facts.
struct Card {
    Tone tone = Tone::plain;
    std::string title{};
    std::vector<Statement> statements{};

    // Both leave out what is empty.
    void say(std::string lead, std::string words);
    void suggest(std::string lead, std::string command);
};

struct Heading {
    std::string words;
};

struct Caption {
    std::string words;
};

// A caption that makes sense only beside a drawing.
struct Legend {
    std::string words;
};

struct Table {
    Rows rows;
    bool has_figures = false;  // and so is set to the right
};

// Rows of figures, each with its drawing along one axis.
struct Bars {
    enum class Shape { bar, whisker, upper, lower };
    struct Span {
        double from, to;
        Tone tone;
        Shape shape = Shape::bar;
    };
    struct Dot {
        double at;
        Tone tone;
    };
    struct Line {
        std::string tag{}, label{}, figure{}, remark{};
        Tone tone = Tone::plain;
        std::vector<Span> spans{};
        std::vector<Dot> dots{};
    };

    std::array<std::string, 4> head;  // of a line's words, where they stand without the drawing
    Axis axis{};
    std::vector<Line> lines{};
    std::vector<double> guides{};
    bool has_short_remarks = false;
};
constexpr auto names_of(Bars::Shape /*tag*/) { return std::array{"bar", "whisker", "upper", "lower"}; }

struct Plot {
    struct Point {
        double x, y;
        std::string words{};
        std::optional<Interval> interval{};
    };
    struct Series {
        std::string name;
        std::vector<Point> points{};
        bool is_ceiling = false;  // of the series before it
    };

    Axis x, y;
    std::vector<Series> series;
};

struct Heat {
    struct Square {
        std::size_t shade;  // into `shades`
        std::string figure{}, words{};
    };

    std::vector<std::string> labels{};
    std::vector<Square> squares{};  // row by row
    std::vector<std::string> shades{};
};

// A part of a host, and those that hang on it.
struct Box {
    std::string kind, title, words{}, warning{};
    std::vector<Box> boxes{};
};

using Block = std::variant<Card, Heading, Caption, Legend, Table, Bars, Plot, Heat, Box>;
using Blocks = std::vector<Block>;

struct Section {
    std::string title;
    Blocks blocks;
};

struct Document {
    std::string title, subtitle;
    std::vector<Section> sections{};
};

Document document_of(const Record& record);

// As `printable`, but it keeps the few signs that wiregap itself writes.
std::string legible(std::string_view words);

}  // namespace wiregap::document

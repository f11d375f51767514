#include <fmt/format.h>
#include <re2/re2.h>

#include <sstream>

#include "render/document/sections.hpp"
#include "render/exports.hpp"

namespace wiregap {
namespace markdown {
namespace {

using namespace document;

// GitHub refuses a comment of more than 65,536 characters.
constexpr std::size_t most_rows = 40;

std::string code(const std::string& words) {
    std::string fence = "`";
    while (contains(words, fence)) fence += '`';
    const char* gap = fence.size() > 1 ? " " : "";
    return fence + gap + words + gap + fence;
}

// A word that could be markup goes into a code span. Backslashes would not stop links, mentions or emoji.
std::string plain(const std::string& words) {
    static const RE2 markup(
        R"([\\`*\[\]<>|~&$@#]|://|(?i:www\.)|:[\w+-]+:|(^|[^[:alnum:]])_|_($|[^[:alnum:]]))");
    std::string line;
    std::istringstream stream(legible(words));
    for (std::string word; stream >> word;)
        line.append(line.empty() ? "" : " ").append(RE2::PartialMatch(word, markup) ? code(word) : word);
    return line;
}

// At the start of a line, a dash or a number would begin a list.
std::string paragraph_of(const std::string& words) {
    static const RE2 marker(R"(^(\d+)([.)]( |$))|^([-+=]))");
    std::string line = plain(words);
    RE2::Replace(&line, marker, R"(\1\\\2\4)");
    return line + "\n\n";
}

std::string lines_of(const Heading& heading) { return "### " + plain(heading.words) + "\n\n"; }
std::string lines_of(const Caption& caption) { return paragraph_of(caption.words); }

std::string lines_of(const Card& card) {
    std::string lines = card.title.empty() ? "" : lines_of(Heading{card.title});
    for (const Statement& one : card.statements)
        lines += one.lead.empty() ? paragraph_of(one.words)
                                  : fmt::format("**{}:** {}\n\n", one.lead,
                                                one.is_command ? code(legible(one.words)) : plain(one.words));
    return lines;
}

std::string lines_of(const Table& table) {
    const auto line = [](std::vector<std::string> cells) {
        static const RE2 pipe(R"(\\*\|)");
        for (std::string& cell : cells) RE2::GlobalReplace(&(cell = plain(cell)), pipe, R"(\\|)");
        return fmt::format("| {} |\n", fmt::join(cells, " | "));
    };
    Rows rows(table.rows.begin() + 1, table.rows.end());
    const Caption more = keep_first(rows, most_rows, "rows");
    std::string lines = line(table.rows[0]) + line({table.rows[0].size(), table.has_figures ? "--:" : "---"});
    for (const auto& row : rows) lines += line(row);
    return lines + '\n' + (more.words.empty() ? "" : lines_of(more));
}

std::string lines_of(const Bars& bars) {
    const std::ptrdiff_t first = bars.head[0].empty() ? 1 : 0;
    Table table{{{bars.head.begin() + first, bars.head.end()}}};
    for (const Bars::Line& line : bars.lines) {
        const std::array cells{line.tag, line.label, line.figure, line.remark};
        table.rows.emplace_back(cells.begin() + first, cells.end());
    }
    return lines_of(table);
}

std::string lines_of(const Heat& heat) {
    const std::size_t side = heat.labels.size();
    if (side > 16) return lines_of(Caption{"The map is too large for a table. --html draws it."});
    Table table{{{""}}, true};
    for (std::size_t from = 0; from < side; ++from) {
        table.rows[0].push_back(heat.labels[from]);
        table.rows.push_back({heat.labels[from]});
        for (std::size_t to = 0; to < side; ++to)
            table.rows.back().push_back(heat.squares[from * side + to].figure);
    }
    return lines_of(table);
}

// The tables have their figures.
std::string lines_of(const Plot& /*drawing*/) { return ""; }
std::string lines_of(const Box& /*drawing*/) { return ""; }
std::string lines_of(const Legend& /*of_a_drawing*/) { return ""; }

std::string lines_of(const Section& section) {
    std::string lines;
    for (const Block& block : section.blocks)
        lines += std::visit([](const auto& one) { return lines_of(one); }, block);
    return lines.empty() || section.title.empty() ? lines : "## " + section.title + "\n\n" + lines;
}

}  // namespace
}  // namespace markdown

std::string render_markdown(std::span<const Record> records) {
    std::string lines;
    for (const Record& record : records) {
        const document::Document report = document::document_of(record);
        lines += "# " + markdown::plain(report.title) + "\n\n" + markdown::paragraph_of(report.subtitle);
        for (const document::Section& section : report.sections) lines += markdown::lines_of(section);
    }
    if (!lines.empty()) lines.pop_back();
    return lines;
}

}  // namespace wiregap

#include "readers/tidy.hpp"

#include <iconv.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "model/errors.hpp"

namespace wiregap {
namespace {

constexpr std::size_t longest_code = 16;
constexpr std::size_t most_held = 4U << 20U;  // of ranks' lines, while they are sorted

constexpr std::array<std::pair<std::string_view, std::string_view>, 18> replacements{{{"&gt;", ">"},
                                                                                      {"&lt;", "<"},
                                                                                      {"&amp;", "&"},
                                                                                      {"&quot;", "\""},
                                                                                      {"&#39;", "'"},
                                                                                      {"&nbsp;", " "},
                                                                                      {"<br>", " "},
                                                                                      {"<br/>", " "},
                                                                                      {"^[", ""},
                                                                                      {"^M", " "},
                                                                                      {"\\033", ""},
                                                                                      {"\\x1b", ""},
                                                                                      {"\\u001b", ""},
                                                                                      {"\\n", " "},
                                                                                      {"\\r", " "},
                                                                                      {"\\t", " "},
                                                                                      {"\\e[", "["},
                                                                                      {"\\", ""}}};

// The length of the "[1;32m" or "[K" that the text begins with.
std::size_t colour_code(std::string_view text) {
    const std::size_t end = text.substr(0, longest_code).find_first_not_of("0123456789;", 1);
    if (end == std::string_view::npos || (text[end] != 'm' && text[end] != 'K')) return 0;
    const bool is_a_word =
        end == 1 && text.size() > 2 && std::isalpha(static_cast<unsigned char>(text[2])) != 0;
    return is_a_word ? 0 : end + 1;
}

void append_plain(std::string& out, std::string_view line) {
    for (std::size_t at = 0; at < line.size();) {
        const char c = line[at];
        const std::string_view rest = line.substr(at);
        if (c == '\x1b' && rest.starts_with("\x1b[")) {
            at +=
                std::min(rest.substr(0, longest_code).find_first_not_of("0123456789;?", 2), longest_code) + 1;
        } else if (const std::size_t code = c == '[' ? colour_code(rest) : 0; code != 0) {
            at += code;
        } else if (c == '&' || c == '<' || c == '^' || c == '\\') {
            const auto* known = std::ranges::find_if(
                replacements, [&](const auto& entry) { return rest.starts_with(entry.first); });
            out += known == replacements.end() ? rest.substr(0, 1) : known->second;
            at += known == replacements.end() ? 1 : known->first.size();
        } else {
            if (c != '*' && c != '`') out += c > ' ' && c < '\x7f' && c != '|' ? c : ' ';
            ++at;
        }
    }
}

// A comment's or a quotation's mark, or a table's rule.
bool is_decoration(std::string_view word) {
    if (std::isalnum(static_cast<unsigned char>(word[0])) != 0) return false;
    return word.find_first_not_of("#>") == std::string_view::npos ||
           (word.size() > 2 && word.find_first_not_of("-=+_:~") == std::string_view::npos);
}

void append_words(std::string& out, std::string_view line) {
    for (std::size_t at = 0; (at = line.find_first_not_of(' ', at)) != std::string_view::npos;) {
        std::string_view word = line.substr(at, line.find(' ', at) - at);
        at += word.size();
        // mpirun's tag, where it no longer begins a line.
        if (const std::size_t tag = word[0] == '[' ? word.find("]<std") : std::string_view::npos;
            tag < longest_code)
            word.remove_prefix(std::min(word.size(), tag + sizeof "]<stdout>:" - 1));
        if (!word.empty() && !is_decoration(word)) out.append(word) += ' ';
    }
}

class Tidier {
public:
    explicit Tidier(std::size_t size) { out_.reserve(size + size / 2 + 1); }

    void add(std::string_view raw) {
        plain_.clear();
        append_plain(plain_, raw);
        std::string_view line = plain_;
        const std::string_view origin = strip_prefixes(line);
        if (line.empty()) return;
        if (origin.empty() || held_ > most_held) flush();
        if (origin.empty()) return append_words(out_, line);
        const auto [entry, is_new] = places_.try_emplace(std::string(origin), streams_.size());
        if (is_new) streams_.push_back(origin_mark + entry->first + ' ');
        append_words(streams_[entry->second], line);
        held_ += line.size() + (is_new ? 200 : 0);
    }

    std::string finish() {
        flush();
        return std::move(out_);
    }

private:
    void flush() {
        if (streams_.empty()) return;
        for (const std::string& stream : streams_) out_ += stream;
        out_.append(1, origin_mark) += ' ';
        streams_.clear();
        places_.clear();
        held_ = 0;
    }

    // Returns the rank or host that one of them names.
    std::string_view strip_prefixes(std::string_view& line) const {
        std::string_view origin;
        for (int left = 8; left > 0; --left) {
            line.remove_prefix(std::min(line.find_first_not_of(" >"), line.size()));
            const std::string_view word = line.substr(0, std::min(line.find(' '), 64UL));
            const bool may_be_one = word.starts_with('[') || word.starts_with('(') || word.ends_with(':') ||
                                    (word.size() > 7 && (word[2] == ':' || word[4] == '-'));
            re2::StringPiece rest(line.data(), std::min(line.size(), 200UL));
            if (!may_be_one || !RE2::Consume(&rest, prefix_)) break;
            const std::string_view prefix(line.data(), rest.data());
            line.remove_prefix(prefix.size());
            if (const std::string_view name = origin_in(prefix); !name.empty()) origin = name;
        }
        return origin;
    }

    static std::string_view origin_in(std::string_view prefix) {
        if (prefix.starts_with('(')) return {};
        if (!prefix.starts_with('['))
            return prefix.ends_with(": ") ? prefix.substr(0, prefix.size() - 2) : "";
        const std::string_view inside = prefix.substr(1, prefix.find(']') - 1);
        return inside.find(':') == std::string_view::npos ? inside : "";
    }

    RE2 prefix_{
        R"(\[\d+,\d+\]<std(?:out|err)>:|\[(?:rank|default)\d+\]:|\[\d+\] |\[pod/\S+\] )"  // launchers
        R"(|\d+: |[a-z][a-z.]*[\d-][a-z\d.-]*: )"                                         // srun, pdsh
        R"(|\([\w ]+ pid=[^)]*\))"                                                        // Ray, vLLM
        R"(|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: std(?:out|err) [FP])?(?: |$))"};
    std::string out_, plain_;
    std::vector<std::string> streams_;
    std::map<std::string, std::size_t> places_;
    std::size_t held_ = 0;
};

}  // namespace

std::string decode(std::string bytes) {
    if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
    if (!bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return bytes;
    iconv_t converter = iconv_open("UTF-8//IGNORE", "UTF-16");
    if (reinterpret_cast<std::intptr_t>(converter) == -1) throw_system_error("cannot decode UTF-16", errno);
    std::string text;
    text.reserve(bytes.size() / 2);
    char* from = bytes.data();
    std::array<char, 1U << 16U> piece{};
    for (std::size_t left = bytes.size(), before = 0; left != before;) {
        before = left;
        char* to = piece.data();
        std::size_t room = piece.size();
        iconv(converter, &from, &left, &to, &room);
        text.append(piece.data(), to);
    }
    iconv_close(converter);
    return text;
}

std::string tidy(std::string_view text) {
    constexpr std::size_t longest_line = 1U << 20U;
    Tidier tidier(text.size());
    for (std::size_t at = 0, start = 0; at <= text.size(); ++at) {
        if (at < text.size() && text[at] != '\n' && text[at] != '\r' &&
            (at - start < longest_line || text[at] != ' '))
            continue;
        if (at > start) tidier.add(text.substr(start, at - start));
        start = at + 1;
    }
    return tidier.finish();
}

}  // namespace wiregap

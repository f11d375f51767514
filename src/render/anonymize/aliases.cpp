#include "render/anonymize/aliases.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/strings.hpp"

namespace wiregap {
namespace {

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool splits_a_word(std::string_view words, std::size_t at) {
    return at > 0 && at < words.size() && is_letter_or_digit(words[at - 1]) && is_letter_or_digit(words[at]);
}

// Empty unless the text begins with the pattern, and a word ends there.
std::string start_of(std::string_view words, const RE2& pattern) {
    re2::StringPiece found;
    return pattern.Match({words.data(), words.size()}, 0, words.size(), RE2::ANCHOR_START, &found, 1) &&
                   !splits_a_word(words, found.size())
               ? std::string(found.data(), found.size())
               : "";
}

std::string shape_of(std::string name) {
    static const RE2 number(R"(\[[\d,-]+\]|\d+)");
    static const RE2 several("#+");
    RE2::GlobalReplace(&name, number, "#");
    RE2::GlobalReplace(&name, several, "#");
    return name;
}

// Of the domain that follows a host's name. A file's extension is none.
std::size_t length_of_domain(std::string_view rest) {
    static const RE2 domain(R"((?:\.[[:alpha:]][[:alnum:]-]*)+)");
    static const RE2 extension(R"(\.(?:json|txt|log|out|err|xml|html|csv|md)$)");
    if (!rest.starts_with('.')) return 0;
    std::string labels = start_of(rest, domain);
    RE2::Replace(&labels, extension, "");
    return labels.size();
}

const RE2& ipv4_pattern() {
    static const RE2 pattern(R"(\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3})");
    return pattern;
}

const RE2& device_pattern() {
    static const RE2 pattern("(?:enx|wlx|ibx|rocex)[[:xdigit:]]{12,16}");
    return pattern;
}

// The places that every Linux host has, and that wiregap's own advice names.
bool is_system_path(const std::string& path) {
    static const RE2 pattern(
        R"(/(?:sys|proc|dev/infiniband)(?:/.*)?|/dev(?:/[a-z0-9]+)?|/dev/shm/nccl-|/etc/(?:nccl\.conf|cufile\.json)|/run/udev|/tmp|/)");
    return RE2::FullMatch(path, pattern);
}

// A file may be called "data". Such a word is taken for it only where wiregap's messages name a file.
bool is_where_a_file_is_named(std::string_view before, std::string_view after) {
    static const RE2 lead(
        R"((?:--file:?|overwrite|cannot (?:open|read|write|make)|not make|left for|write to|(?:recognised|result|now) in) '?$)");
    before.remove_prefix(before.size() - std::min<std::size_t>(before.size(), 20));
    return (before.empty() && after.starts_with(':')) || after.starts_with(" is too short") ||
           after.starts_with(" has become shorter") || after.starts_with(" is a block device") ||
           after.starts_with(".wiregap-draft") || RE2::PartialMatch({before.data(), before.size()}, lead);
}

}  // namespace

std::optional<std::size_t> Aliases::number_of(std::string_view kind, const std::string& value) {
    auto& numbers = numbers_[std::string(kind)];
    if (!hands_out_numbers_ && !numbers.contains(value)) return std::nullopt;
    return numbers.try_emplace(value, numbers.size() + 1).first->second;
}

std::string Aliases::of(std::string_view kind, const std::string& value) {
    if (value.empty()) return "";
    const auto number = number_of(kind, value);
    return number ? fmt::format("{}-{}", kind, *number) : fmt::format("({})", kind);
}

void Aliases::learn_host(const std::string& name) {
    // A launcher's prefix names a pasted host by its rank, and replacing that would replace figures.
    static const RE2 number_or_address(
        R"([\d.,]*|[[:xdigit:].]*:[[:xdigit:].]*:[[:xdigit:]:.]*(?:%\w+)?|localhost)");
    if (hosts_.contains(name) || RE2::FullMatch(name, number_or_address)) return;
    const std::string first_label = name.substr(0, name.find('.'));
    for (const std::string& form : {name, first_label}) {
        if (RE2::FullMatch(form, number_or_address)) continue;
        hosts_.emplace(form, name);
        lengths_.insert(form.size());
        // With fewer letters, a host p1 would make one of p99.
        const std::string shape = shape_of(form);
        if (shape != form && std::ranges::count_if(shape, is_letter_or_digit) > 2) shapes_.insert(shape);
    }
}

void Aliases::learn_path(const std::string& path) {
    if (!path.empty() && !is_system_path(path)) paths_.insert({{path, path}, {shell_word(path), path}});
}

void Aliases::learn_version(const std::string& version) {
    if (const std::string quad = start_of(version, ipv4_pattern()); !quad.empty()) versions_.insert(quad);
}

std::optional<Aliases::Match> Aliases::path_at(std::string_view before, std::string_view rest) {
    static const RE2 absolute(R"((?:~[\w.-]*|\.\.?)?/[^\s'",;:()]*[^\s'",;:().])", RE2::Latin1);
    static const RE2 rest_of_path(R"(/[^\s'",;:()]*[^\s'",;:().])", RE2::Latin1);
    static const RE2 plain_word("[[:alnum:]]+");
    // In "GB/s" and "tcp/lo", the slash begins nothing.
    if (!before.empty() && !contains(" '\"(=:,", before.substr(before.size() - 1))) return std::nullopt;
    for (const auto& [known, unquoted] : paths_) {
        if (!rest.starts_with(known) || splits_a_word(rest, known.size())) continue;
        const std::string_view after = rest.substr(known.size());
        if (RE2::FullMatch(known, plain_word) && !is_where_a_file_is_named(before, after)) continue;
        const std::string below = start_of(after, rest_of_path);
        return Match{known.size() + below.size(), of("path", unquoted + below)};
    }
    if (!contains("/~.", rest.substr(0, 1)) || rest.starts_with("//")) return std::nullopt;
    const std::string path = start_of(rest, absolute);
    if (path.empty() || is_system_path(path)) return std::nullopt;
    return Match{path.size(), of("path", path)};
}

std::optional<Aliases::Match> Aliases::user_at(std::string_view rest) {
    static const RE2 account(R"(([[:alpha:]_][\w.-]*)@[[:alnum:]\[])");
    std::string name;
    re2::StringPiece text(rest.data(), rest.size());
    return RE2::Consume(&text, account, &name) ? std::optional(Match{name.size(), of("user", name)})
                                               : std::nullopt;
}

std::optional<Aliases::Match> Aliases::known_host_at(std::string_view rest) {
    for (const std::size_t length : lengths_)
        if (length <= rest.size() && !splits_a_word(rest, length))
            if (const auto host = hosts_.find(rest.substr(0, length)); host != hosts_.end())
                return Match{length + length_of_domain(rest.substr(length)), of("host", host->second)};
    return std::nullopt;
}

std::optional<Aliases::Match> Aliases::new_host_at(std::string_view before, std::string_view rest) {
    static const RE2 label(R"([[:alpha:]](?:[[:alnum:]]|[_-][[:alnum:]]|-?\[[\d,-]+\])*)");
    static const RE2 by_its_form(
        R"(ip(?:-\d+){4}|[[:alnum:]-]+(?:\.[[:alnum:]-]+)*\.)"
        R"((?:com|net|org|edu|gov|io|ai|cloud|cluster|internal|lan|localdomain|local)\b)");
    std::string name = start_of(rest, by_its_form);
    if (name.empty()) {
        name = start_of(rest, label);
        const bool is_in_a_url = before.ends_with("://") && name != "localhost";
        if (name.empty() || !(is_in_a_url || shapes_.contains(shape_of(name)))) return std::nullopt;
    }
    return Match{name.size() + length_of_domain(rest.substr(name.size())), of("host", name)};
}

// Nothing is routed to 240.0.0.0/4, so a command that is copied from a report reaches nobody.
std::string Aliases::of_ipv4(const std::string& address) {
    if (address.starts_with("127.") || address == "0.0.0.0") return address;
    const auto number = number_of("ipv4", address);
    return number ? fmt::format("240.{}.{}.{}", *number >> 16U & 255U, *number >> 8U & 255U, *number & 255U)
                  : "(address)";
}

// The rules read a GID's kind from its prefix, so that stays.
std::optional<std::string> Aliases::of_ipv6(const std::string& address) {
    std::array<unsigned char, 16> bytes{};
    if (inet_pton(AF_INET6, address.c_str(), bytes.data()) != 1) return std::nullopt;
    const std::string digits = fmt::format("{:02x}", fmt::join(bytes, ""));
    const bool is_link_local = digits.starts_with("fe80");
    if (digits.find_first_not_of('0', is_link_local ? 4 : 0) == std::string::npos || address == "::1")
        return address;
    std::string alias;
    if (digits.starts_with("00000000000000000000ffff")) {
        alias = "::ffff:" + of_ipv4(fmt::format("{}", fmt::join(std::span(bytes).last(4), ".")));
    } else if (const auto number = number_of("ipv6", digits)) {
        alias = fmt::format("{}::{:x}:{:x}", is_link_local ? "fe80" : "2001:db8", *number >> 16U,
                            *number & 0xffffU);
    }
    if (inet_pton(AF_INET6, alias.c_str(), bytes.data()) != 1) return "(address)";
    constexpr std::size_t written_out = 39;
    if (address.size() != written_out) return alias;
    alias.clear();
    for (std::size_t i = 0; i < bytes.size(); i += 2)
        alias += fmt::format("{}{:02x}{:02x}", i == 0 ? "" : ":", bytes.at(i), bytes.at(i + 1));
    return alias;
}

std::optional<Aliases::Match> Aliases::address_at(std::string_view rest) {
    static const RE2 ipv6(
        R"([[:xdigit:]]{0,4}(?::[[:xdigit:]]{0,4}){1,6}:(?:\d+\.\d+\.\d+\.\d+|[[:xdigit:]]{1,4}|:))"
        R"(|[[:xdigit:]]{0,4}::(?:\d+\.\d+\.\d+\.\d+|[[:xdigit:]]{1,4})?)");
    in_addr ignored{};
    if (const std::string found = start_of(rest, ipv4_pattern());
        inet_pton(AF_INET, found.c_str(), &ignored) == 1)
        return Match{found.size(), versions_.contains(found) ? found : of_ipv4(found)};
    const std::string found = start_of(rest, ipv6);
    const auto alias = of_ipv6(found);
    return alias ? std::optional(Match{found.size(), *alias}) : std::nullopt;
}

std::optional<Aliases::Match> Aliases::identifier_at(std::string_view rest) {
    // Colons and a leading 0x are only ways to write a GUID.
    static const RE2 guid(R"((?:0x)?[[:xdigit:]]{16}|[[:xdigit:]]{4}(?::[[:xdigit:]]{4}){3})"
                          R"(|[[:xdigit:]]{2,3}(?::[[:xdigit:]]{2,3}){5,})");
    static const RE2 uuid(R"([[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})");
    static const RE2 lid(R"(LID (?:0x[[:xdigit:]]+|\d+))");
    if (const std::string found = start_of(rest, uuid); !found.empty())
        return Match{found.size(), of("machine", found)};
    if (const std::string found = start_of(rest, lid); !found.empty())
        return Match{found.size(), of("LID", found)};
    if (const std::string found = start_of(rest, device_pattern()); !found.empty())
        return Match{found.size(), of("device", found)};
    const std::string found = start_of(rest, guid);
    const bool is_a_count =
        found.find_first_not_of("0123456789") == std::string::npos && !found.starts_with('0');
    if (is_a_count) return std::nullopt;
    std::string digits = lower_case(found.substr(found.starts_with("0x") ? 2 : 0));
    std::erase(digits, ':');
    return Match{found.size(), of("guid", digits)};
}

std::string Aliases::in_text(std::string_view words) {
    std::string result;
    for (std::size_t at = 0; at < words.size();) {
        const std::string_view rest = words.substr(at);
        // A host may be called "link", and --link-rate is still an option.
        std::size_t kept = rest.starts_with("--")
                               ? std::min(rest.find_first_not_of("-abcdefghijklmnopqrstuvwxyz"), rest.size())
                               : 0;
        std::optional<Match> match = kept == 0 ? path_at(words.substr(0, at), rest) : std::nullopt;
        // The patterns are slow, and few words can match one.
        const std::string_view word = rest.substr(0, std::min(rest.substr(0, 256).find(' '), 256UL));
        if (kept == 0 && !match && contains(word, "@")) match = user_at(rest);
        if (kept == 0 && !match) match = known_host_at(rest);
        const bool may_match =
            kept == 0 &&
            (is_letter_or_digit(rest[0]) ||
             (rest.starts_with("::") && (at == 0 || !is_letter_or_digit(words[at - 1])))) &&
            (word.find_first_of("0123456789.:[") != std::string_view::npos || word == "LID" ||
             words.substr(0, at).ends_with('/'));
        if (may_match && !match) match = address_at(rest);
        if (may_match && !match) match = identifier_at(rest);
        if (may_match && !match) match = new_host_at(words.substr(0, at), rest);
        if (match) {
            result += match->alias;
            at += match->length;
            continue;
        }
        while (kept == 0 || splits_a_word(rest, kept)) ++kept;
        result += rest.substr(0, kept);
        at += kept;
    }
    return result;
}

std::string Aliases::in_message(std::string_view words) {
    hands_out_numbers_ = false;
    std::string result = in_text(words);
    hands_out_numbers_ = true;
    return result;
}

std::string Aliases::in_device(std::string_view name) {
    const std::string found = start_of(name, device_pattern());
    return of("device", found) + std::string(name.substr(found.size()));
}

}  // namespace wiregap

#include "compare/matching.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

namespace wiregap {
namespace {

// A figure means something else when one of these changes.
constexpr std::array shape_keys{"ranks", "tokens", "hidden", "topk"};

// The figures of the old and of the new side that have one workload, size and variant.
using Kin = std::array<std::vector<Figure*>, 2>;

std::string setting_of(const Figure& figure, const std::string& key) {
    const auto found = figure.settings->find(key);
    return found == figure.settings->end() ? "" : found->second;
}

std::string with_settings(const Figure& figure, const auto& keys) {
    std::string label = figure.variant;
    for (const auto& key : keys)
        if (const std::string value = setting_of(figure, key); !value.empty())
            label += fmt::format("{}{} {}", label.empty() ? "" : ", ", key, value);
    return label;
}

bool have_one_shape(const Figure& a, const Figure& b) {
    return std::ranges::all_of(shape_keys, [&](const char* key) {
        const std::string first = setting_of(a, key), second = setting_of(b, key);
        return first.empty() || second.empty() || first == second;
    });
}

bool have_like_units(const Figure& a, const Figure& b) {
    return (a.rate && b.rate) || (a.median_time && b.median_time) || (a.mean_time && b.mean_time);
}

std::set<std::string> telling_keys(const Kin& kin) {
    std::set<std::string> keys;
    for (const auto& side : kin)
        for (const Figure* figure : side)
            for (const auto& [one, other] :
                 {std::pair<const Figure*, const Figure*>(figure, side[0]), {side[0], figure}})
                if (one->settings != other->settings)
                    for (const auto& [key, value] : *one->settings)
                        if (setting_of(*other, key) != value) keys.insert(key);
    // Where one run of wiregap's goes through several of these, the other settings only follow.
    const bool is_own = std::ranges::all_of(
        kin, [](const auto& side) { return side.empty() || setting_of(*side[0], "tool") == "wiregap"; });
    for (const char* swept : {"engine", "chunk"})
        if (is_own && keys.contains(swept)) return {swept};
    return keys;
}

double speed_of(const Figure* figure) {
    return figure->rate ? figure->rate->bytes_per_s
                        : 1 / (figure->median_time ? figure->median_time : figure->mean_time).value().count();
}

// The median run, with the runs for its samples.
std::optional<Figure> as_one(std::vector<Figure*>& runs) {
    if (runs.empty()) return std::nullopt;
    std::ranges::sort(runs, {}, speed_of);
    std::vector<double> speeds;
    for (const Figure* run : runs)
        if (runs.size() > 1 && speed_of(run) > 0) speeds.push_back(speed_of(run));
    const bool wrong_data = std::ranges::any_of(runs, &Figure::wrong_data);
    Figure figure = std::move(*runs[runs.size() / 2]);
    figure.wrong_data = wrong_data;
    if (speeds.size() > 1) {
        figure.noise.samples = speeds.size();
        figure.noise.spread = noise_of({}, speeds).spread;
    }
    return figure;
}

void match_kin(const Kin& kin, Matching& matching) {
    const std::set<std::string> keys = telling_keys(kin);
    std::map<std::string, Kin> by_label;
    for (const std::size_t side : {0UL, 1UL})
        for (Figure* figure : kin.at(side)) by_label[with_settings(*figure, keys)].at(side).push_back(figure);
    const auto in_words = [&](const Figure& figure) {
        std::set<std::string> shown = keys;
        shown.insert(shape_keys.begin(), shape_keys.end());
        return describe(figure.workload, figure.bytes, with_settings(figure, shown));
    };
    for (auto& [label, runs] : by_label) {
        std::optional<Figure> before = as_one(runs[0]), after = as_one(runs[1]);
        if (before && after && have_one_shape(*before, *after) && have_like_units(*before, *after)) {
            matching.pairs.push_back({std::move(*before), std::move(*after), label});
            continue;
        }
        if (before) matching.only_old.push_back(in_words(*before));
        if (after) matching.only_new.push_back(in_words(*after));
    }
}

// Where no size was asked for, or a text tells it only roughly or not at all.
bool sizes_may_differ(const std::vector<Figure>& before, const std::vector<Figure>& after) {
    if (before.empty() || after.empty()) return false;
    const Figure &a = before[0], &b = after[0];
    if (a.sizing == Sizing::chosen && b.sizing == Sizing::chosen) return true;
    if (before.size() > 1 || after.size() > 1) return false;
    return !a.bytes || !b.bytes ||
           ((a.sizing == Sizing::rough || b.sizing == Sizing::rough) &&
            std::max(a.bytes, b.bytes).value() / std::min(a.bytes, b.bytes).value() < 1.25);
}

}  // namespace

std::string describe(const std::string& workload, std::optional<Bytes> bytes, const std::string& label) {
    return workload + (bytes > Bytes{} ? " of " + text(*bytes) : "") + (label.empty() ? "" : ", " + label);
}

Matching match_figures(std::vector<Figure> before, std::vector<Figure> after) {
    const bool any_size = sizes_may_differ(before, after);
    std::vector<Kin> families;
    std::unordered_map<std::string, std::size_t> places;
    for (const std::size_t side : {0UL, 1UL}) {
        for (Figure& figure : side == 0 ? before : after) {
            // moe's bytes follow from its shape and its routing.
            const Bytes size =
                any_size || figure.workload == "moe" ? Bytes{} : figure.bytes.value_or(Bytes{});
            const auto [place, is_new] = places.emplace(
                fmt::format("{} {} {}", figure.workload, size.count, figure.variant), families.size());
            if (is_new) families.emplace_back();
            families[place->second].at(side).push_back(&figure);
        }
    }
    Matching matching;
    matching.pairs.reserve(std::min(before.size(), after.size()));
    for (const Kin& kin : families) match_kin(kin, matching);
    return matching;
}

}  // namespace wiregap

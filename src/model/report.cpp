#include "model/report.hpp"

#include <charconv>

namespace wiregap {
namespace {

template <class T>
std::optional<T> look_up(const std::map<std::string, T>& map, const std::string& key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<double> Row::extra(const std::string& key) const { return look_up(more, key); }

const Row* Report::best() const {
    if (summary) return &*summary;
    const auto merit = [](const Row& row) {
        return std::pair(row.rate.value_or(ByteRate{}), -row.p50.value_or(row.mean.value_or(Seconds::max())));
    };
    const Row* found = nullptr;
    for (const Row& row : rows)
        if (!row.warmup && (found == nullptr || merit(row) >= merit(*found))) found = &row;
    return found;
}

std::string Report::setting(const std::string& key) const { return look_up(settings, key).value_or(""); }

std::optional<double> Report::number(const std::string& key) const {
    const std::string words = setting(key);
    double value = 0;
    const bool parsed = std::from_chars(words.data(), words.data() + words.size(), value).ec == std::errc{};
    return parsed && value >= 0 && value < 1e9 ? std::optional(value) : std::nullopt;
}

std::optional<std::string> Log::variable(const std::string& name) const { return look_up(environment, name); }
std::optional<std::string> Log::sign(Sign sign) const { return look_up(signs, std::string(name(sign))); }

}  // namespace wiregap

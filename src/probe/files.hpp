#pragma once

// The small files of /sys and /proc. One that cannot be read is empty.

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace wiregap {

namespace fs = std::filesystem;

inline std::string first_line(const fs::path& file) {
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

template <class T>
std::optional<T> leading_number(const fs::path& file) {
    const std::string line = first_line(file);
    T value{};
    return std::from_chars(line.data(), line.data() + line.size(), value).ec == std::errc{}
               ? std::optional(value)
               : std::nullopt;
}

inline bool is_there(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
}

// By length first, so that mlx5_2 comes before mlx5_10.
inline std::vector<fs::path> entries_of(const fs::path& folder) {
    std::error_code ignored;
    std::vector<fs::path> entries(fs::directory_iterator(folder, ignored), {});
    std::ranges::sort(entries, {},
                      [](const fs::path& path) { return std::pair(path.native().size(), path); });
    return entries;
}

}  // namespace wiregap

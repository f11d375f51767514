#pragma once

// Where an output goes: a regular file, which is replaced as a whole, or a stream, which is written to.

#include <filesystem>
#include <optional>
#include <string>
#include <tuple>

namespace wiregap {

class Destination {
public:
    // Changes whenever the file does.
    using Version = std::tuple<std::uint64_t, std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;

    // Follows symbolic links, also to a file that does not exist yet. "-" is standard output.
    explicit Destination(std::string name);

    // As the user gave it, and with its links resolved.
    const std::string& name() const { return name_; }
    const std::filesystem::path& path() const { return path_; }
    // A device, a pipe, or one of this process's descriptors, as /dev/stdout is.
    bool is_stream() const;
    // Also by a hard link.
    bool is_same_as(const Destination& other) const;
    // Nothing if there is no file.
    std::optional<Version> version() const;

    // Why it must not or cannot be written, whatever it holds.
    std::optional<std::string> obstacle() const;
    // A file is then whole, or as it was. It takes its owner and permissions from `model`, if that exists.
    void write(std::string_view contents, const std::filesystem::path& model) const;

private:
    std::string name_;
    std::filesystem::path path_;
    std::optional<int> descriptor_;
};

void write_all(int fd, std::string_view contents, const std::string& where);

}  // namespace wiregap

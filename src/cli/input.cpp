#include "cli/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "cli/output.hpp"

namespace wiregap {
namespace {

Input read_file(const std::string& path, std::size_t room) try {
    Input input{path == "-" ? "standard input" : path, ""};
    const auto refuse = [&] {
        throw UsageError(
            fmt::format("{}: more than {} of text in all; keep the lines that matter, as with grep",
                        input.name, text(largest_text)));
    };
    const Descriptor file(or_throw(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC),
                                   "cannot read " + input.name));
    struct stat status {};
    fstat(file.get(), &status);
    if (static_cast<std::size_t>(status.st_size) > room) refuse();
    // Pages that are never touched cost nothing.
    input.bytes.reserve(S_ISREG(status.st_mode) ? static_cast<std::size_t>(status.st_size) : 128UL << 20U);
    if (isatty(file.get()) != 0) complain("paste the text, then press Enter and Ctrl-D");
    std::array<char, 1U << 16U> piece{};
    while (const ssize_t count =
               or_throw(read(file.get(), piece.data(), piece.size()), "cannot read " + input.name)) {
        if (input.bytes.size() + static_cast<std::size_t>(count) > room) refuse();
        input.bytes.append(piece.data(), static_cast<std::size_t>(count));
    }
    return input;
} catch (const RunError& error) {
    throw UsageError(error.what());
}

}  // namespace

std::vector<Input> read_files(const std::vector<std::string>& paths) {
    std::vector<Input> inputs;
    std::size_t room = largest_text.count;
    for (const std::string& path : paths) room -= inputs.emplace_back(read_file(path, room)).bytes.size();
    return inputs;
}

}  // namespace wiregap

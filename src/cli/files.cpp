#include "cli/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/input.hpp"
#include "cli/output.hpp"

namespace wiregap {
namespace {

namespace fs = std::filesystem;

// A file that cannot be read, or is larger than any output, is not known to be wiregap's.
Contents contents_of_file(const fs::path& path, const OutputFormat& format) try {
    const fs::file_status status = fs::symlink_status(path);
    if (!fs::exists(status)) return Contents::no_result;
    if (!fs::is_regular_file(status)) return Contents::foreign;
    return fs::is_empty(path) ? Contents::no_result : format.recognise(read_files({path}).front().bytes);
} catch (const UsageError&) {
    return Contents::foreign;
}

// To FILE.previous, or to FILE.previous.2 and so on where that holds something that is worth more.
fs::path move_aside(const Destination& file, const OutputFormat& format, Contents contents) {
    for (unsigned number = 1;; ++number) {
        const std::string suffix = number == 1 ? ".previous" : fmt::format(".previous.{}", number);
        fs::path previous = file.path().string() + suffix;
        if (fs::exists(fs::symlink_status(previous)) &&
            (contents_of_file(previous, format) > contents || Destination(previous).obstacle()))
            continue;
        or_throw(std::rename(file.path().c_str(), previous.c_str()),
                 fmt::format("cannot keep the earlier result in {}", previous.string()));
        complain(fmt::format("nothing was measured, so the earlier result in {} is now in {}", file.name(),
                             fs::is_symlink(file.name()) ? previous.string() : file.name() + suffix));
        return previous;
    }
}

}  // namespace

void print(const std::string& words) { write_all(STDOUT_FILENO, words, "to standard output"); }

OutputFiles::OutputFiles(const Outputs& outputs) {
    for (const OutputFormat& format : output_formats()) {
        const std::optional<std::string>& name = outputs.*format.path;
        if (!name) continue;
        const Destination destination(*name);
        files_.push_back({&format, destination, destination.version()});
        // Where /dev/stdout is a file, that is to hold the output alone.
        std::error_code error;
        takes_stdout_ |= *name == "-" || (destination.is_same_as(Destination("-")) &&
                                          fs::is_regular_file(destination.path(), error));
    }
    // A pipe may wait for ever for its reader.
    std::stable_partition(files_.begin(), files_.end(),
                          [](const File& file) { return !file.destination.is_stream(); });
}

void OutputFiles::check(const std::vector<std::string>& inputs) {
    for (auto file = files_.begin(); file != files_.end(); ++file) {
        const std::string_view option = file->format->option;
        const Destination& destination = file->destination;
        const std::string& name = destination.name();
        std::error_code error;
        if (!fs::path(name).has_filename() || (name != "-" && fs::is_directory(name, error)))
            throw UsageError(
                fmt::format("{}: '{}' is not a file's name; give one, or - for stdout", option, name));
        for (const File& other : std::span(files_.begin(), file))
            if (other.destination.is_same_as(destination))
                throw UsageError(fmt::format("{} and {} would both write to {}; give each its own",
                                             other.format->option, option,
                                             name == "-" ? "standard output" : name));
        for (const std::string& input : inputs)
            if (!destination.is_stream() &&
                destination.is_same_as(Destination(input == "-" ? "/dev/stdin" : input)))
                throw UsageError(fmt::format("{} would overwrite {}; name another file", option,
                                             input == "-" ? name : input));
        file->replaceable_contents();
    }
}

void OutputFiles::keep_measured_records() {
    for (File& file : files_) file.keeps_measured_record = file.format->path == &Outputs::json;
}

void OutputFiles::write(std::span<const Record> records, Part part) {
    std::exception_ptr failure;
    for (File& file : files_) try {
            if (file.is_in(part)) file.write(records);
        } catch (const std::exception&) {
            if (!failure) failure = std::current_exception();
        }
    if (failure) std::rethrow_exception(failure);
}

bool OutputFiles::File::is_in(Part part) const {
    if (destination.is_stream()) return part == Part::all || part == Part::streams;
    if (part == Part::record_file) return format->path == &Outputs::json;
    if (part == Part::unchanged_files) return destination.version() == first_version;
    return part != Part::streams;
}

Contents OutputFiles::File::replaceable_contents() {
    if (const auto obstacle = destination.obstacle())
        throw UsageError(
            fmt::format("{}: cannot write {}: {}", format->option, destination.name(), *obstacle));
    if (const auto version = destination.version(); version != known_version && !destination.is_stream()) {
        known_contents = contents_of_file(destination.path(), *format);
        known_version = version;
    }
    if (known_contents == Contents::foreign)
        throw UsageError(
            fmt::format("{} would overwrite {}, which is not {} that wiregap wrote; name another file, or "
                        "remove this one first",
                        format->option, destination.name(), format->noun));
    return known_contents;
}

void OutputFiles::File::write(std::span<const Record> records) {
    const std::string text = format->render(records);
    Contents contents = Contents::no_result;
    for (const Record& record : records) contents = std::max(contents, contents_of(record));
    // The file is looked at again, since it may have changed during the run. That is no longer bad usage.
    Contents earlier{};
    try {
        earlier = replaceable_contents();
    } catch (const UsageError& error) {
        throw RunError(error.what());
    }
    const bool would_lose_a_result = (contents == Contents::no_result && earlier != Contents::no_result) ||
                                     (keeps_measured_record && (earlier == Contents::measured_record ||
                                                                earlier == Contents::partial_result));
    destination.write(text,
                      would_lose_a_result ? move_aside(destination, *format, earlier) : destination.path());
    known_contents = contents;
    known_version = destination.version();
}

}  // namespace wiregap

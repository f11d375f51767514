#pragma once

// The files of --json, --html, --csv and --markdown. An output replaces only an empty file, or an earlier
// output in the same format.

#include <span>

#include "cli/destination.hpp"
#include "cli/formats.hpp"

namespace wiregap {

void print(const std::string& words);

class OutputFiles {
public:
    // Which of the outputs a call writes.
    enum class Part {
        all,
        regular_files,
        streams,
        record_file,     // that of --json, if it is a regular file
        unchanged_files  // the regular files that no process has written since this object was made
    };

    explicit OutputFiles(const Outputs& outputs);

    // Throws a UsageError now, not after the run, if an output could not be written, would replace an input
    // or another file of the user's, or goes where another does.
    void check(const std::vector<std::string>& inputs);

    // For a command that measures nothing, whose output can be made again and must not cost a run's record.
    void keep_measured_records();

    // Whether one of them takes the place of the text.
    bool takes_stdout() const { return takes_stdout_; }

    // Each file is then whole, or as it was. One that fails does not keep the others from being written.
    // Before the failure of a run that measured nothing replaces a result, that is moved to FILE.previous.
    void write(std::span<const Record> records, Part part = Part::all);

private:
    struct File {
        const OutputFormat* format;
        Destination destination;
        std::optional<Destination::Version> first_version;
        // What it was last known to hold, and in which version. A large record takes seconds to read.
        std::optional<Destination::Version> known_version{};
        Contents known_contents = Contents::no_result;
        bool keeps_measured_record = false;

        bool is_in(Part part) const;
        // Throws a UsageError if that must not be replaced.
        Contents replaceable_contents();
        void write(std::span<const Record> records);
    };

    std::vector<File> files_;
    bool takes_stdout_ = false;
};

}  // namespace wiregap

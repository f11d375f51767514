#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "render/terminal.hpp"

namespace wiregap {

void print(const std::string& words);
// A line on stderr.
void complain(const std::string& message);
void erase_progress();
Style stdout_style();

// Throws a UsageError now, not after the run, if the record could not be written there.
void check_record_path(const std::string& path);

// Whole or not at all. "-" is stdout.
void save_record(const std::string& path, const Record& record);

// Rank 0's results: text on stdout, progress on stderr, and the record in its file.
class Output {
public:
    Output(std::optional<std::string> json, Command command, Record record)
        : json_(std::move(json)), command_(command), record_(std::move(record)) {}

    void progress(const std::string& words);
    void interval(const Measurement& measurement);
    void update(const Record& record);
    void finish(const Record& record);
    // Saves the record so far with the reason. May be called from any thread, and is the last call.
    void abandon(const std::string& reason, ExitCode code);

private:
    bool prints_text() const { return json_ != "-"; }
    void save(bool is_last);

    std::optional<std::string> json_;
    Command command_;
    std::timed_mutex mutex_;
    Record record_;
    std::optional<Measurement> under_way_;
    Clock::time_point saved_;
    std::size_t notes_shown_ = 0;
    std::size_t rows_shown_ = 0;
    bool needs_head_ = true;
};

}  // namespace wiregap

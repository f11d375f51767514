#include "cli/failure_record.hpp"

#include <fmt/chrono.h>

#include "cli/privacy.hpp"
#include "options/table.hpp"

namespace wiregap {

FailureRecord::FailureRecord(const Outputs& outputs, const Request& request) : files_(outputs) {
    record_.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    record_.request = terms_of(request);
}

void FailureRecord::save(const std::string& reason) try {
    const std::lock_guard lock(mutex_);
    record_.error = reason;
    const Record shown = for_others(record_);
    files_.write({&shown, 1}, OutputFiles::Part::unchanged_files);
} catch (const std::exception&) {
    // The job's own failure is the one to report, and is often that these files cannot be written.
}

}  // namespace wiregap

#pragma once

#include <mutex>

#include "cli/files.hpp"

namespace wiregap {

// Rank 0 saves its own failures, but a job may also fail before rank 0 runs, or by rank 0's death. This then
// saves the failure in its place, so that no script takes an earlier result for this run's.
class FailureRecord {
public:
    // It must be made before the job starts.
    FailureRecord(const Outputs& outputs, const Request& request);

    // Into those regular files that rank 0 has not written. May be called from any thread.
    void save(const std::string& reason);

private:
    std::mutex mutex_;
    OutputFiles files_;
    Record record_;
};

}  // namespace wiregap

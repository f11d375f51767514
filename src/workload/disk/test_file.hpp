#pragma once

#include <filesystem>

#include "base/descriptor.hpp"
#include "model/machine.hpp"
#include "model/request.hpp"
#include "workload/pattern.hpp"

namespace wiregap {

constexpr Bytes sector = 512_B;

// What killed runs left where a file could not be nameless: a draft of this one, or else temporary files.
// A file is removed only if every byte of it is test data.
void remove_abandoned(const std::optional<std::string>& path, Heartbeat& heartbeat);
// For a process that ends without destructors.
void remove_own_temporary();

// The file of a disk workload: the user's, or one of test data. A new one gets its name only once it is
// whole.
class TestFile {
public:
    // Throws a UsageError for a file that the request must not use.
    TestFile(const Request& request, Bytes size_if_new, Heartbeat& heartbeat);
    TestFile(const TestFile&) = delete;
    TestFile& operator=(const TestFile&) = delete;
    ~TestFile();

    // Writes a little more of a new file, or checks a little more of an existing one that is to be written
    // to. Returns the share that is done. Throws a UsageError at the first byte that wiregap did not write.
    double prepare_more(Heartbeat& heartbeat);

    // The rest is for a file that is whole.
    const Storage& storage() const { return storage_; }
    int descriptor(bool direct) const { return (direct ? direct_ : file_).get(); }
    // Of the bytes from this offset on, if they are still the test data that the file was made with.
    std::optional<std::uint64_t> seed_at(std::uint64_t offset) const;
    // By an ordinary read, for checking. The memory is aligned to a page.
    void read(std::span<std::byte> memory, std::uint64_t offset, bool direct) const;

private:
    void start_making(bool needs_name);
    double make_more(Heartbeat& heartbeat);
    double check_more(Heartbeat& heartbeat);
    void open_existing();
    void start_using();
    [[noreturn]] void refuse_to_write() const;
    std::string title() const;

    std::optional<std::string> path_;
    std::optional<Bytes> wanted_;
    bool writes_;
    Descriptor file_, direct_, lock_;
    std::string draft_;
    std::uint64_t unwritten_ = 0;
    std::uint64_t checked_ = 0, to_check_ = 0;
    bool is_as_made_ = false;
    Storage storage_;
};

}  // namespace wiregap

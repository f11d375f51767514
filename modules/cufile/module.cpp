#include "backend/module.hpp"

#include <fmt/core.h>

#include <deque>

#include "backend/gpu/gpu.hpp"
#include "cufile/evidence.hpp"
#include "cufile/registration.hpp"
#include "probe/files.hpp"

namespace wiregap::cufile {
namespace {

// cuFile wants a context even for host memory.
GpuContext& enter_gpu(const Region& memory) {
    GpuContext& gpu = memory.on_gpu != nullptr ? memory.on_gpu->gpu() : load_cuda().open_gpu(0);
    gpu.enter();
    return gpu;
}

class Queue : public DiskQueue {
public:
    explicit Queue(const DiskSpec& spec) : spec_(spec), gpu_(enter_gpu(spec.memory)), registered_(spec) {}

    void add(unsigned slot, std::uint64_t offset) final {
        last_ = added_.emplace_back(Request{slot, registered_.slot(slot), static_cast<off_t>(offset)});
    }

    void reap(std::vector<unsigned>& slots) final {
        gpu_.enter();
        advance(slots);
    }

    std::optional<DataPath> path(Waiter& waiter) final {
        if (spec_.memory.on_gpu == nullptr) return std::nullopt;
        return path_of([&] {
            if (!last_) return;
            added_.push_back(*last_);
            for (std::vector<unsigned> done; done.empty(); waiter.after_turn(!done.empty())) reap(done);
        });
    }

protected:
    struct Request {
        unsigned slot;
        void* memory;
        off_t in_file;
    };

    virtual void advance(std::vector<unsigned>& slots) = 0;

    std::size_t size() const { return spec_.plan.size.count; }

    // Of a count of bytes, or minus an errno or one of cuFile's codes.
    void expect_whole(ssize_t result) const {
        if (result == -1 || result < -CUFILEOP_BASE_ERR)
            throw RunError(fmt::format("cuFile cannot {} the file: {}", spec_.reads() ? "read" : "write",
                                       explain(result == -1 ? CU_FILE_IO_ERROR : static_cast<int>(result))));
        spec_.expect_whole(result);
    }

    DiskSpec spec_;
    GpuContext& gpu_;
    Registered registered_;
    std::vector<Request> added_;

private:
    std::optional<Request> last_;
};

class BlockingQueue final : public Queue {
public:
    using Queue::Queue;

private:
    void advance(std::vector<unsigned>& slots) override {
        for (const auto& [slot, memory, in_file] : added_) {
            const ssize_t result = spec_.reads()
                                       ? cuFileRead(registered_.file(), memory, size(), in_file, 0)
                                       : cuFileWrite(registered_.file(), memory, size(), in_file, 0);
            expect_whole(result == -1 ? -errno : result);
            slots.push_back(slot);
        }
        added_.clear();
    }
};

// A batch takes no more requests until all of its own are done.
class BatchQueue final : public Queue {
public:
    explicit BatchQueue(const DiskSpec& spec) : Queue(spec), events_(spec.plan.settings.depth) {
        require(cuFileBatchIOSetUp(&batch_, spec.plan.settings.depth), "cuFileBatchIOSetUp");
    }
    ~BatchQueue() override {
        if (left_ != 0) cuFileBatchIOCancel(batch_);
        cuFileBatchIODestroy(batch_);
    }

private:
    void submit() {
        running_.swap(added_);
        added_.clear();
        parameters_.clear();
        for (Request& request : running_)
            parameters_.push_back({CUFILE_BATCH,
                                   {{request.memory, request.in_file, 0, size()}},
                                   registered_.file(),
                                   spec_.reads() ? CUFILE_READ : CUFILE_WRITE,
                                   &request});
        const auto count = static_cast<unsigned>(parameters_.size());
        require(cuFileBatchIOSubmit(batch_, count, parameters_.data(), 0), "cuFileBatchIOSubmit");
        left_ = count;
    }

    void advance(std::vector<unsigned>& slots) override {
        if (left_ == 0 && added_.empty()) return;
        if (left_ == 0) submit();
        auto count = static_cast<unsigned>(running_.size());
        timespec timeout{0, sleep_milliseconds * 1'000'000L};
        require(cuFileBatchIOGetStatus(batch_, left_, &count, events_.data(), &timeout),
                "cuFileBatchIOGetStatus");
        for (const CUfileIOEvents_t& event : std::span(events_).first(count)) {
            if (event.status == CUFILE_WAITING || event.status == CUFILE_PENDING) continue;
            const auto result = static_cast<ssize_t>(event.ret);
            expect_whole(event.status == CUFILE_COMPLETE || result < 0 ? result : -1);
            // By its cookie, so that one that is reported twice counts once.
            if (std::exchange(static_cast<Request*>(event.cookie)->in_file, -1) != -1) --left_;
        }
        if (left_ != 0) return;
        for (const Request& request : running_) slots.push_back(request.slot);
    }

    CUfileBatchHandle_t batch_ = nullptr;
    std::vector<Request> running_;
    std::vector<CUfileIOParams_t> parameters_;
    std::vector<CUfileIOEvents_t> events_;
    unsigned left_ = 0;
};

// A stream runs its requests one by one, so there are several: as many as a GPU has queues by default.
class StreamQueue final : public Queue {
public:
    explicit StreamQueue(const DiskSpec& spec) : Queue(spec) {
        for (unsigned count = std::min(spec.plan.settings.depth, 8U); count != 0; --count)
            lines_.emplace_back(gpu_);
    }

private:
    // cuFile is given the addresses of these.
    struct Running : Request {
        std::size_t size;
        off_t in_memory = 0;
        ssize_t result = 0;
        std::uint64_t mark = 0;
    };

    struct Line {
        explicit Line(GpuContext& gpu) : stream(gpu.open_stream()) {
            require(cuFileStreamRegister(handle(), CU_FILE_STREAM_FIXED_BUF_OFFSET |
                                                       CU_FILE_STREAM_FIXED_FILE_OFFSET |
                                                       CU_FILE_STREAM_FIXED_FILE_SIZE),
                    "cuFileStreamRegister");
        }
        ~Line() { cuFileStreamDeregister(handle()); }
        CUstream handle() const { return static_cast<CUstream>(stream->handle()); }

        std::deque<Running> running;
        std::unique_ptr<GpuStream> stream;  // goes first, and waits for its work
    };

    void advance(std::vector<unsigned>& slots) override {
        const auto start = spec_.reads() ? cuFileReadAsync : cuFileWriteAsync;
        for (const Request& request : added_) {
            Line& line = lines_[request.slot % lines_.size()];
            Running& next = line.running.emplace_back(Running{request, size()});
            require(start(registered_.file(), next.memory, &next.size, &next.in_file, &next.in_memory,
                          &next.result, line.handle()),
                    spec_.reads() ? "cuFileReadAsync" : "cuFileWriteAsync");
            next.mark = line.stream->mark();
        }
        added_.clear();
        for (auto& [running, stream] : lines_)
            for (; !running.empty() && stream->has_reached(running.front().mark); running.pop_front()) {
                expect_whole(running.front().result);
                slots.push_back(running.front().slot);
            }
    }

    std::deque<Line> lines_;
};

std::string describe() {
    int version = 0;
    cuFileGetVersion(&version);
    return fmt::format("cuFile {}.{}, {} nvidia-fs", version / 1000, version % 1000 / 10,
                       is_there("/proc/driver/nvidia-fs") ? "with" : "without");
}

std::unique_ptr<DiskQueue> open_disk(const DiskSpec& spec) {
    const Engine engine = spec.plan.disk.value().engine;
    if (engine == Engine::cufile_batch) return std::make_unique<BatchQueue>(spec);
    if (engine == Engine::cufile_stream) return std::make_unique<StreamQueue>(spec);
    return std::make_unique<BlockingQueue>(spec);
}

}  // namespace
}  // namespace wiregap::cufile

extern "C" [[gnu::visibility("default")]] const wiregap::Backend wiregap_backend{
    .describe = wiregap::cufile::describe, .open_disk = wiregap::cufile::open_disk};

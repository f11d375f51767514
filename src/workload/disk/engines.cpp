#include "workload/disk/engines.hpp"

#include <liburing.h>
#include <unistd.h>

#include <deque>

#include "backend/gpu/gpu.hpp"

namespace wiregap {
namespace {

class Blocking final : public DiskQueue {
public:
    explicit Blocking(DiskSpec spec) : spec_(std::move(spec)) {}

    void add(unsigned /*slot*/, std::uint64_t offset) override { offset_ = static_cast<off_t>(offset); }

    void reap(std::vector<unsigned>& slots) override {
        const auto data = spec_.slot(0);
        const ssize_t result = spec_.reads() ? pread(spec_.file, data.data(), data.size(), offset_)
                                             : pwrite(spec_.file, data.data(), data.size(), offset_);
        spec_.expect_whole(result < 0 ? -errno : result);
        slots.push_back(0);
    }

private:
    DiskSpec spec_;
    off_t offset_ = 0;
};

struct Uring {
    explicit Uring(unsigned depth) {
        if (const int code = -io_uring_queue_init(depth, &ring, IORING_SETUP_CLAMP))
            throw_system_error(code == EPERM || code == ENOSYS
                                   ? "io_uring is switched off, by the kernel or a container's policy"
                                   : "io_uring_queue_init",
                               code);
    }
    Uring(const Uring&) = delete;
    Uring& operator=(const Uring&) = delete;
    ~Uring() { io_uring_queue_exit(&ring); }

    io_uring ring{};
};

class UringQueue final : public DiskQueue, Uring {
public:
    explicit UringQueue(DiskSpec spec) : Uring(spec.plan.settings.depth), spec_(std::move(spec)) {
        // That saves pinning the pages for each request, where the memlock limit allows it.
        const iovec all{spec_.memory.bytes.data(), spec_.memory.bytes.size()};
        const bool is_fixed = io_uring_register_buffers(&ring, &all, 1) == 0;
        opcode_ = spec_.reads() ? is_fixed ? IORING_OP_READ_FIXED : IORING_OP_READ
                  : is_fixed    ? IORING_OP_WRITE_FIXED
                                : IORING_OP_WRITE;
    }

    // Submitted at once: in a list, the drive would idle until the last was ready.
    void add(unsigned slot, std::uint64_t offset) override {
        io_uring_sqe* request = io_uring_get_sqe(&ring);
        const auto data = spec_.slot(slot);
        io_uring_prep_rw(opcode_, request, spec_.file, data.data(), static_cast<unsigned>(data.size()),
                         offset);
        request->user_data = slot;
        if (spec_.plan.settings.depth > 1) check(io_uring_submit(&ring));
    }

    void reap(std::vector<unsigned>& slots) override {
        if (io_uring_cq_ready(&ring) == 0) check(io_uring_submit_and_wait(&ring, 1));
        for (io_uring_cqe* done = nullptr;
             io_uring_cq_ready(&ring) != 0 && io_uring_peek_cqe(&ring, &done) == 0;
             io_uring_cqe_seen(&ring, done)) {
            spec_.expect_whole(done->res);
            slots.push_back(static_cast<unsigned>(done->user_data));
        }
    }

private:
    static void check(int result) {
        if (result < 0 && result != -EINTR && result != -EAGAIN)
            throw_system_error("io_uring_enter", -result);
    }

    DiskSpec spec_;
    int opcode_;
};

// A slot is done when its bytes are at their far end, so copies overlap other slots' I/O.
class WithCopies final : public DiskQueue {
public:
    WithCopies(const Backend& backend, DiskSpec spec)
        : spec_(std::move(spec)),
          on_host_(spec_),
          offsets_(spec_.plan.settings.depth),
          stream_(spec_.memory.on_gpu->gpu().open_stream()) {
        on_host_.memory =
            spec_.memory.on_gpu->gpu().pin(owned(Buffer::make_private(spec_.memory.bytes.size())));
        inner_ = open_engine(backend, on_host_);
    }

    void add(unsigned slot, std::uint64_t offset) override {
        offsets_[slot] = offset;
        spec_.reads() ? start_io(slot) : start_copy(slot, on_host_, spec_);
    }

    void reap(std::vector<unsigned>& slots) override {
        for (; !copying_.empty() && stream_->has_reached(copying_.front().second); copying_.pop_front())
            spec_.reads() ? slots.push_back(copying_.front().first) : start_io(copying_.front().first);
        // The engine may block, and would hold up a slot that could be used again.
        if (in_io_ == 0 || !copying_.empty() || !slots.empty()) return;
        inner_->reap(slots);
        in_io_ -= slots.size();
        if (!spec_.reads()) return;
        for (const unsigned slot : slots) start_copy(slot, spec_, on_host_);
        slots.clear();
    }

    std::optional<DataPath> path(Waiter& /*waiter*/) override { return DataPath::read_and_copy; }

private:
    void start_io(unsigned slot) {
        inner_->add(slot, offsets_[slot]);
        ++in_io_;
    }

    void start_copy(unsigned slot, const DiskSpec& to, const DiskSpec& from) {
        stream_->copy(to.slot(slot).data(), from.slot(slot));
        copying_.emplace_back(slot, stream_->mark());
    }

    DiskSpec spec_, on_host_;
    std::vector<std::uint64_t> offsets_;
    std::unique_ptr<GpuStream> stream_;
    std::unique_ptr<DiskQueue> inner_;
    std::deque<std::pair<unsigned, std::uint64_t>> copying_;  // slots and their marks
    std::size_t in_io_ = 0;
};

}  // namespace

std::unique_ptr<DiskQueue> open_engine(const Backend& backend, const DiskSpec& spec) {
    const Engine engine = spec.plan.disk->engine;
    if (spec.memory.on_gpu != nullptr && !takes_gpu_memory(engine))
        return std::make_unique<WithCopies>(backend, spec);
    if (engine == Engine::sync) return std::make_unique<Blocking>(spec);
    if (engine == Engine::uring) return std::make_unique<UringQueue>(spec);
    if (takes_gpu_memory(engine)) set_cufile_defaults();
    return backend.open_disk(spec);
}

void try_uring() { const Uring one(1); }

}  // namespace wiregap

#include "workload/disk/disk.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "backend/gpu/gpu.hpp"
#include "probe/probe.hpp"
#include "workload/disk/engines.hpp"

namespace wiregap {
namespace {

// One thread's requests. A repeat goes on where the last one ended, so that no cache has seen its blocks
// lately.
class alignas(128) Requests {
public:
    Requests(const Backend& backend, DiskSpec spec, unsigned part)
        : spec_(std::move(spec)),
          blocks_(blocks_of_a_thread(spec_.plan)),
          first_(part * blocks_),
          queue_(open_engine(backend, spec_)) {}

    void prepare(std::uint64_t count, std::uint64_t seed, Processor by) {
        count_ = count;
        seed_ = seed;
        offsets_.assign(spec_.plan.settings.depth, std::nullopt);
        for (unsigned slot = 0; slot < std::min<std::uint64_t>(offsets_.size(), count); ++slot)
            fill_bytes(spec_.slot(slot), seed + slot, by);
    }

    RankTimes run(const WaitPolicy& policy) {
        Waiter waiter(policy, Completion::poll);
        std::vector<unsigned> idle(offsets_.size());
        std::iota(idle.rbegin(), idle.rend(), 0U);
        std::vector<Clock::time_point> added_at(idle.size());
        std::vector<unsigned> done;
        RankTimes times{.start = Clock::now()};
        for (std::uint64_t added = 0, completed = 0; completed < count_; completed += done.size()) {
            for (; added < count_ && !idle.empty(); ++added, idle.pop_back()) {
                // Two writes to one block must not race.
                if (!spec_.reads() && next_ == 0 && added != completed) break;
                if (!spec_.reads() && next_ == 0) std::ranges::fill(offsets_, std::nullopt);
                added_at[idle.back()] = Clock::now();
                queue_->add(idle.back(), offsets_[idle.back()].emplace(next_offset()));
            }
            done.clear();
            queue_->reap(done);
            times.end = Clock::now();
            for (const unsigned slot : done)
                times.timings.seconds.add(Seconds(times.end - added_at[slot]).count());
            idle.insert(idle.end(), done.begin(), done.end());
            waiter.after_turn(!done.empty());
        }
        if (spec_.reads() || spec_.plan.disk->direct) return times;
        or_throw(fdatasync(spec_.file), "cannot write the file");
        times.end = Clock::now();
        return times;
    }

    // Each slot's last request.
    std::optional<std::string> check(const TestFile& file, Processor by) const {
        for (unsigned slot = 0; slot < offsets_.size(); ++slot)
            if (const auto offset = offsets_[slot])
                if (const auto wrong = first_wrong(file, slot, *offset, by))
                    return fmt::format(
                        "byte {} of the file is not what was {}", *offset + *wrong,
                        spec_.reads() ? file.seed_at(0) ? "written when it was made" : "read" : "written");
        return std::nullopt;
    }

    std::optional<DataPath> path(Waiter& waiter) { return count_ == 0 ? std::nullopt : queue_->path(waiter); }

private:
    std::uint64_t next_offset() {
        const std::uint64_t index = std::exchange(next_, next_ + 1 == blocks_ ? 0 : next_ + 1);
        const bool is_random = spec_.plan.disk->access == Access::random;
        return (first_ + (is_random ? shuffled(index, blocks_, spec_.plan.seed) : index)) *
               spec_.plan.size.count;
    }

    std::optional<std::size_t> first_wrong(const TestFile& file, unsigned slot, std::uint64_t offset,
                                           Processor by) const {
        std::span<const std::byte> data = spec_.slot(slot);
        if (const auto seed = file.seed_at(offset)) return check_bytes(data, *seed, by);
        const Buffer both = Buffer::make_private(2 * data.size());
        const auto in_file = both.region().bytes.first(data.size());
        file.read(in_file, offset, spec_.plan.disk->direct);
        if (!spec_.reads()) return check_bytes(in_file, seed_ + slot, by.heartbeat);
        if (by.gpu != nullptr) {
            const auto stream = by.gpu->open_stream();
            stream->copy(both.data() + data.size(), data);
            Waiter waiter({Seconds{30}, false, &by.heartbeat}, Completion::poll);
            stream->drain(waiter);
            data = both.region().bytes.last(data.size());
        }
        by.heartbeat.beat();
        if (std::memcmp(data.data(), in_file.data(), data.size()) == 0) return std::nullopt;
        return static_cast<std::size_t>(std::ranges::mismatch(data, in_file).in1 - data.begin());
    }

    DiskSpec spec_;
    std::uint64_t blocks_, first_;
    std::unique_ptr<DiskQueue> queue_;
    std::vector<std::optional<std::uint64_t>> offsets_;  // by slot
    std::uint64_t next_ = 0, count_ = 0, seed_ = 0;
};

class DiskSession final : public Session {
public:
    DiskSession(const Backend& backend, unsigned rank, const Plan& plan, const Region& memory,
                const TestFile& file)
        : rank_(rank), file_(file) {
        const std::size_t share = memory.bytes.size() / plan.settings.threads;
        for (unsigned thread = 0; thread < plan.settings.threads; ++thread)
            threads_.emplace_back(
                backend,
                DiskSpec{plan, file.descriptor(plan.disk->direct), memory.part(thread * share, share)},
                rank * plan.settings.threads + thread);
    }

    void prepare(std::uint64_t operations, std::uint64_t epoch, Processor by) override {
        for (unsigned thread = 0; thread < threads_.size(); ++thread)
            threads_[thread].prepare((operations + thread) / threads_.size(), seed_of(epoch, rank_, thread),
                                     by);
    }

    RankTimes run(unsigned thread, const WaitPolicy& policy) override { return threads_[thread].run(policy); }

    std::optional<std::string> check(Processor by) const override {
        for (const Requests& thread : threads_)
            if (auto wrong = thread.check(file_, by)) return wrong;
        return std::nullopt;
    }

    std::vector<Connection*> connections() const override { return {}; }

    Counters counters() const override {
        const auto fetched = fetched_bytes();
        return fetched ? Counters{{"fetched_bytes", *fetched}} : Counters{};
    }

    std::set<DataPath> paths(const WaitPolicy& policy) override {
        Waiter waiter(policy, Completion::poll);
        const auto path = threads_.back().path(waiter);
        return path ? std::set{*path} : std::set<DataPath>();
    }

private:
    unsigned rank_;
    const TestFile& file_;
    std::vector<Requests> threads_;
};

}  // namespace

// Each step is a bijection on numbers of this many bits. A result that is too large is shuffled again.
std::uint64_t shuffled(std::uint64_t index, std::uint64_t count, std::uint64_t seed) {
    const std::uint64_t mask = std::bit_ceil(count) - 1;
    const auto shift = static_cast<unsigned>(std::bit_width(mask)) / 2 + 1;
    do {
        for (unsigned round = 0; round < 3; ++round) {
            index = (index * golden + draw(seed, round)) & mask;
            index ^= index >> shift;
        }
    } while (index >= count);
    return index;
}

std::unique_ptr<Session> open_disk(const Backend& backend, unsigned rank, const Plan& plan,
                                   const Region& memory, const TestFile& file) {
    return std::make_unique<DiskSession>(backend, rank, plan, memory, file);
}

}  // namespace wiregap

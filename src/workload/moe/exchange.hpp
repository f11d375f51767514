#pragma once

#include "backend/gpu/gpu.hpp"
#include "workload/collective/mesh.hpp"
#include "workload/moe/schedule.hpp"

namespace wiregap {

// A dispatch or a combine. Every message has a landing place of its own, so nothing waits for room. The next
// iteration may overwrite those places early, with the same bytes. In a real model the other phase runs in
// between, and prevents that.
class Exchange final : public Mesh {
public:
    Exchange(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Routes& routes,
             const Region& memory);

    const MoeSchedule& schedule() const { return schedule_; }

    // The counts alone.
    void line_up(Waiter& waiter, Heartbeat& /*heartbeat*/) override { execute(false, waiter); }
    void run(Waiter& waiter) override { execute(true, waiter); }
    void sleep() { Mesh::sleep(stream_ != nullptr); }

private:
    struct Traffic {
        std::vector<Way*> out{}, in{};
        std::vector<std::byte*> data{};  // of each message, once it is ready
        std::size_t ready = 0, sent = 0, freed = 0, received = 0;
        std::uint64_t mark = 0;  // of the latest one's kernel
    };

    void execute(bool with_rows, Waiter& waiter);
    bool receive(std::size_t link, std::size_t messages);
    bool send(std::size_t link, std::size_t messages);
    bool can_start(const MoeSchedule::Piece& piece) const;
    std::uint64_t gather_into(std::byte* to, const MoeSchedule::Piece& piece);

    MoeLayout layout_;
    MoeSchedule schedule_;
    std::byte* memory_;
    std::vector<Traffic> traffic_;        // by link
    std::vector<std::byte*> free_slots_;  // the last one freed is taken first, being still in the cache
    Region starts_, sources_;             // the schedule's, beside the rows
    std::unique_ptr<GpuStream> stream_;
};

}  // namespace wiregap

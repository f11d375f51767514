#include "workload/moe/exchange.hpp"

#include <algorithm>

#include "workload/collective/sums.hpp"

namespace wiregap {

Exchange::Exchange(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Routes& routes,
                   const Region& memory)
    : layout_(plan, routes, endpoint.rank),
      schedule_(moe_schedule_of(plan, routes, endpoint.rank)),
      memory_(memory.bytes.data()),
      stream_(memory.on_gpu != nullptr ? memory.on_gpu->gpu().open_stream() : nullptr) {
    for (const MoeSchedule::Link& link : schedule_.links) {
        Traffic& traffic = traffic_.emplace_back();
        for (const MoeSchedule::Piece& piece : link.out)
            traffic.out.push_back(
                way_for(plan, {endpoint.rank, link.peer}, traffic.out.size(), piece.size, true));
        for (const MoeSchedule::Arrival& arrival : link.in)
            traffic.in.push_back(
                way_for(plan, {link.peer, endpoint.rank}, traffic.in.size(), arrival.size, true));
        traffic.data.resize(link.out.size());
    }
    open(backend, endpoint, plan, memory);
    for (std::size_t slot = 0; slot < layout_.slots; ++slot)
        free_slots_.push_back(memory_ + layout_.offset_of(layout_.rows + slot * layout_.chunk_rows));

    // The stream keeps their order, so no kernel starts before its tables are there.
    const auto beside_the_rows = [&](const auto& table) {
        const auto bytes = std::as_bytes(std::span(table));
        Region copy = memory_beside(memory, bytes.size());
        stream_ ? stream_->copy(copy.bytes.data(), bytes)
                : static_cast<void>(std::ranges::copy(bytes, copy.bytes.begin()));
        return copy;
    };
    starts_ = beside_the_rows(schedule_.starts);
    sources_ = beside_the_rows(schedule_.sources);
}

void Exchange::execute(bool with_rows, Waiter& waiter) {
    for (Traffic& traffic : traffic_) traffic.ready = traffic.sent = traffic.freed = traffic.received = 0;
    const std::span<const MoeSchedule::Piece> local(schedule_.local.data(),
                                                    with_rows ? schedule_.local.size() : 0);
    std::uint64_t mark = 0;
    for (std::size_t made = 0;;) {
        bool moved = false;
        bool is_done = true;
        for (std::size_t link = 0; link < traffic_.size(); ++link) {
            const Traffic& traffic = traffic_[link];
            const std::size_t in = with_rows ? traffic.in.size() : 1;
            const std::size_t out = with_rows ? traffic.out.size() : 1;
            moved = receive(link, in) || moved;
            // The network is the slower way, so it gets all that it can take before any copy in the node.
            for (bool again = true; again && send(link, out); again = schedule_.links[link].is_relayed)
                moved = true;
            is_done = is_done && traffic.received == in && traffic.freed == out;
        }
        if (made < local.size() && can_start(local[made])) {
            mark = gather_into(memory_ + local[made].place, local[made]);
            ++made;
            moved = true;
        }
        if (is_done && made == local.size() && (mark == 0 || stream_->has_reached(mark)))
            return waiter.after_turn(true, *this);
        waiter.after_turn(progress() || moved, *this);
    }
}

bool Exchange::receive(std::size_t link, std::size_t messages) {
    Traffic& traffic = traffic_[link];
    if (traffic.received == messages) return false;
    const Way& way = *traffic.in[traffic.received];
    const auto [size, landing] = schedule_.links[link].in[traffic.received];
    if (way.channels->try_receive(way.qp, size, landing, nullptr) == nullptr) return false;
    way.channels->release(way.qp);
    ++traffic.received;
    return true;
}

// One message is packed while the earlier ones travel.
bool Exchange::send(std::size_t link, std::size_t messages) {
    Traffic& traffic = traffic_[link];
    const std::vector<MoeSchedule::Piece>& pieces = schedule_.links[link].out;
    const std::size_t before = traffic.ready + traffic.sent + traffic.freed;
    if (traffic.ready == traffic.sent && traffic.ready < messages &&
        traffic.ready - traffic.freed < layout_.slots_a_peer && can_start(pieces[traffic.ready])) {
        const MoeSchedule::Piece& piece = pieces[traffic.ready];
        std::byte* data = traffic.data[traffic.ready++] =
            piece.offset ? memory_ + *piece.offset : free_slots_.back();
        if (!piece.offset) {
            free_slots_.pop_back();
            traffic.mark = gather_into(data, piece);
        }
    }
    if (traffic.sent < traffic.ready && (traffic.mark == 0 || stream_->has_reached(traffic.mark)) &&
        traffic.out[traffic.sent]->try_send({traffic.data[traffic.sent], pieces[traffic.sent].size},
                                            pieces[traffic.sent].place))
        ++traffic.sent;
    for (; traffic.freed < traffic.sent && traffic.out[traffic.freed]->try_free(); ++traffic.freed)
        if (!pieces[traffic.freed].offset) free_slots_.push_back(traffic.data[traffic.freed]);
    return traffic.ready + traffic.sent + traffic.freed != before;
}

bool Exchange::can_start(const MoeSchedule::Piece& piece) const {
    return std::ranges::all_of(
        piece.waits, [&](MoeSchedule::Wait wait) { return traffic_[wait.link].received >= wait.messages; });
}

// Returns the mark that a GPU has reached when it is done, or 0.
std::uint64_t Exchange::gather_into(std::byte* to, const MoeSchedule::Piece& piece) {
    const Gather job{to,
                     piece.size / layout_.row_bytes,
                     layout_.row_bytes,
                     reinterpret_cast<const std::uint32_t*>(starts_.bytes.data()) + piece.first_start,
                     reinterpret_cast<const RowSource*>(sources_.bytes.data()),
                     memory_,
                     !layout_.dispatches};
    stream_ ? stream_->gather(job) : gather(job);
    return stream_ ? stream_->mark() : 0;
}

}  // namespace wiregap

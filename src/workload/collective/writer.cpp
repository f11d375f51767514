#include "workload/collective/writer.hpp"

#include <numeric>

namespace wiregap {

void Writer::Marks::mark(Range range, std::size_t number) {
    const std::size_t end = range.at + range.size;
    const auto after = from_.emplace(end, std::prev(from_.upper_bound(end))->second).first;
    from_.erase(from_.lower_bound(range.at), after);
    from_.emplace_hint(after, range.at, number);
}

std::size_t Writer::Marks::latest(Range range) const {
    std::size_t number = 0;
    for (auto entry = std::prev(from_.upper_bound(range.at));
         entry != from_.end() && entry->first < range.at + range.size; ++entry)
        number = std::max(number, entry->second);
    return number;
}

RankRing Writer::everyone() const {
    RankRing group{std::vector<unsigned>(plan_.ranks()), rank_};
    std::iota(group.members.begin(), group.members.end(), 0U);
    return group;
}

Range Writer::part(Range whole, std::size_t index, std::size_t count) const {
    const std::size_t width = width_of(plan_.element);
    const std::size_t each = whole.size / width / count;
    const std::size_t longer = whole.size / width % count;
    return {whole.at + (index * each + std::min(index, longer)) * width,
            (each + (index < longer ? 1 : 0)) * width};
}

void Writer::send(unsigned peer, Range data, std::optional<std::size_t> landing) {
    for (std::size_t done = 0; done < data.size; done += plan_.chunk.count) {
        const Range chunk{data.at + done, std::min(plan_.chunk.count, data.size - done)};
        Send& send = schedule_.sends.emplace_back(Send{peer, chunk.at, chunk.size, landing});
        if (send.landing) *send.landing += done;
        if (!waits_) continue;
        send.after_receives = std::max(awaited_, written_.latest(chunk));
        sent_.mark(chunk, schedule_.sends.size());
    }
}

void Writer::take(const Receive& whole) {
    for (std::size_t done = 0; done < whole.size; done += plan_.chunk.count) {
        Receive& chunk = schedule_.receives.emplace_back(whole);
        chunk.source += done;
        chunk.size = std::min(plan_.chunk.count, whole.size - done);
        for (std::optional<std::size_t>* place : {&chunk.landing, &chunk.addend, &chunk.result})
            if (*place) **place += done;
        if (!waits_) continue;
        const Range place{chunk.result.value_or(chunk.landing.value_or(0)), chunk.size};
        if (chunk.result) chunk.after_sends = sent_.latest(place);
        written_.mark(place, schedule_.receives.size());
    }
}

void Writer::signal(unsigned peer) {
    schedule_.sends.push_back({peer, layout_.token, token_size.count, {}, schedule_.receives.size(), true});
}

void Writer::await(unsigned peer) {
    schedule_.receives.push_back({.peer = peer, .size = token_size.count});
    awaited_ = schedule_.receives.size();
}

void Writer::pipeline(std::size_t size, std::size_t chunks, const std::vector<Phase>& phases) const {
    const std::size_t slices = divide_up(size, chunks * plan_.chunk.count);
    const std::size_t windows = divide_up(slices, std::size_t{plan_.settings.depth} * plan_.settings.qps);
    const std::size_t width = divide_up(slices, windows);
    const std::size_t steps = std::ranges::max_element(phases, {}, &Phase::steps)->steps;
    for (std::size_t turn = 0; turn + 1 < windows + phases.size(); ++turn) {
        for (std::size_t step = 0; step < steps; ++step) {
            for (std::size_t position = 0; position < width; ++position) {
                for (std::size_t phase = 0; phase < phases.size() && phase <= turn; ++phase) {
                    const std::size_t slice = (turn - phase) * width + position;
                    if (slice < slices && step < phases[phase].steps)
                        phases[phase].write(step, {part({0, size}, slice, slices), position});
                }
            }
        }
    }
}

}  // namespace wiregap

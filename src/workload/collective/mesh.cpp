#include "workload/collective/mesh.hpp"

#include <sched.h>

#include "backend/addresses.hpp"
#include "backend/gpu/paths.hpp"
#include "backend/shm/shm.hpp"
#include "model/collectives.hpp"

namespace wiregap {

Mesh::Way* Mesh::way_for(const Plan& plan, Edge edge, std::size_t message, std::size_t size, bool lands) {
    const auto index =
        static_cast<unsigned>(plan.shares_node(edge) ? 0 : qp_of(edge, message, plan.settings.qps));
    Way& way = ways_.try_emplace({edge, index}, Way{{{edge, index}}}).first->second;
    way.largest = std::max(way.largest, size);
    if (!lands) way.staged = std::max(way.staged, size);
    return &way;
}

void Mesh::open(const Backend& backend, const Endpoint& endpoint, const Plan& plan, const Region& memory) {
    const unsigned rails = plan.rails();
    const auto part_of = [&](const Way& way) {
        return plan.shares_node(way.edge) ? rails : way.index % rails;
    };
    std::vector<ChannelSpec> specs(rails + 1, {.plan = plan, .memory = memory});
    for (auto& [key, way] : ways_) {
        ChannelSpec& spec = specs[part_of(way)];
        std::vector<Channel>& list = way.edge.from == endpoint.rank ? spec.out : spec.in;
        way.qp = list.size();
        list.push_back(way);
        parts_with_[peer_of(way, endpoint.rank)].insert(part_of(way));
    }
    parts_.resize(specs.size());
    for (std::size_t part = 0; part < specs.size(); ++part) {
        if (part != 0 && specs[part].out.empty() && specs[part].in.empty()) continue;
        parts_[part] =
            connect_channels(part == rails ? shm::backend : backend, endpoint.for_index(part), specs[part]);
        used_.push_back(parts_[part].get());
    }
    for (auto& [key, way] : ways_) way.channels = parts_[part_of(way)].get();
}

std::string Mesh::address_for(unsigned peer) const {
    const auto found = parts_with_.find(peer);
    std::string address;
    for (std::size_t part = 0; found != parts_with_.end() && part < parts_.size(); ++part)
        address += join_parts({found->second.contains(part) ? parts_[part]->address_for(peer) : ""});
    return address;
}

void Mesh::connect(const Addresses& addresses, const WaitPolicy& policy) {
    for (std::size_t part = 0; part < parts_.size(); ++part)
        if (parts_[part]) parts_[part]->connect(parts_of(addresses, part), policy);
}

void Mesh::disconnect() { std::ranges::for_each(used_, &Channels::disconnect); }

void Mesh::settle(const WaitPolicy& policy) {
    for (Channels* part : used_) part->settle(policy);
}

std::set<DataPath> Mesh::paths() const {
    std::set<DataPath> all;
    for (const Channels* part : used_) all.merge(part->paths());
    return all;
}

Counters Mesh::counters() const {
    Counters sum;
    for (const Channels* part : used_)
        for (const auto& [name, value] : part->counters()) sum[name] += value;
    return sum;
}

bool Mesh::needs_attention() const { return std::ranges::any_of(used_, &Channels::needs_attention); }

bool Mesh::attend() { return std::ranges::count_if(used_, &Channels::attend) != 0; }

void Mesh::sleep(bool awaits_kernel) {
    used_.size() > 1 || awaits_kernel ? static_cast<void>(sched_yield()) : used_.front()->sleep();
}

}  // namespace wiregap

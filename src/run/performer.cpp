#include "run/performer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "transport/transports.hpp"

namespace wiregap {
namespace {

Counters own_counters(const Session& session) {
    Counters sum;
    for (const Connection* connection : session.connections())
        for (const auto& [name, value] : connection->counters()) sum[name] += value;
    return sum;
}

std::string partners_of(const Plan& plan, unsigned rank) {
    std::string words;
    for (const Edge pair : plan.pairs)
        if (const std::string peer = fmt::format(" rank {}", pair.from + pair.to - rank);
            (pair.from == rank || pair.to == rank) && !words.ends_with(peer))
            words += (words.empty() ? " with" : " and") + peer;
    return words;
}

}  // namespace

Answer Performer::obey(const Order& order) {
    pulse_.beat();
    const Seconds heard = Clock::now().time_since_epoch();
    try {
        Answer answer = perform(order);
        pulse_.enter(nullptr);
        answer.heard = heard;
        return answer;
    } catch (const UsageError& error) {
        if (order.tentative) return {.error = error.what()};
        throw UsageError(fmt::format("rank {}: {}", setup_.rank, error.what()));
    } catch (const std::exception& error) {
        if (order.tentative) return {.error = error.what()};
        throw RunError(fmt::format("rank {}{}: {}", setup_.rank, activity(order), error.what()));
    }
}

std::string Performer::activity(const Order& order) const {
    const auto part = parts_.find(order.session);
    if (part == parts_.end()) return "";
    const Plan& plan = part->second.plan;
    return fmt::format(", in {} of {}{}{}", name(plan.workload), text(plan.size),
                       plan.library ? " by " + *plan.library : "", partners_of(plan, setup_.rank));
}

Answer Performer::perform(const Order& order) {
    if (order.verb == Verb::survey) return survey(order.transport);
    if (order.verb == Verb::close) parts_.clear();
    for (const Backend* library : libraries_)
        if (order.verb == Verb::leave && library->leave != nullptr) library->leave(pulse_);
    if (order.plan) return open(order.session, *order.plan, order.cpus.at(setup_.rank));
    const auto found = parts_.find(order.session);
    if (found == parts_.end()) return {};  // this rank has no part in it

    Part& part = found->second;
    move_to(part.cpus);
    const Patience patience{std::min(setup_.timeout, order.patience.value_or(setup_.timeout)),
                            std::ranges::count(order.crowded, setup_.rank) != 0, &pulse_};
    if (order.verb == Verb::run) return run(part, patience, order.starts.at(setup_.rank));
    if (order.verb == Verb::check) return check(part, patience);
    if (order.verb == Verb::prepare) {
        part.session->prepare(order.operations, order.epoch, pulse_);
        part.port_before = probe_.counters(part.endpoint.nic, part.endpoint.port);
        part.own_before = own_counters(*part.session);
        part.ticks_before = probe_.core_ticks();
    } else {
        const auto connections = part.session->connections();
        for (std::size_t thread = 0; thread < connections.size(); ++thread)
            connections[thread]->connect(order.addresses.at(thread), patience);
    }
    return {};
}

Answer Performer::survey(const std::string& transport) {
    const Backend& backend = setup_.load(transport);
    if (backend.survey == nullptr) {
        libraries_.push_back(&backend);
        return {.version = backend.describe()};
    }
    host_ = probe_.host(backend.survey(setup_.hints));
    // A job needs only what follows from the tree, and thousands of ranks may answer.
    if (setup_.rank != 0) host_.pci.clear();
    return {.host = host_,
            .devices = setup_.devices,
            .rank = {.device = "",
                     .cpus = allowed_cpus_,
                     .lockable = lockable_memory(),
                     .permitted_cpus = cpus::permitted()}};
}

Answer Performer::open(std::size_t id, const Plan& plan, const std::string& cpus) {
    if (!takes_part(plan, setup_.rank)) return {};
    const auto ports = ports_of(host_);
    const auto ref = std::ranges::find(ports, plan.devices.at(setup_.rank), device_name);
    if (ref == ports.end()) throw RunError("it cannot see " + plan.devices[setup_.rank]);
    Part part;
    part.plan = plan;
    part.endpoint = {setup_.rank, ref->nic->name, *ref->port, setup_.hints.gid_index};
    part.cpus = cpus;
    move_to(cpus);  // first, since memory comes from the node that touches it
    const Backend& backend = setup_.load(plan.library.value_or(plan.transport));
    part.memory = memory_for(part, backend);
    part.session = open_session(backend, part.endpoint, plan, part.memory.part(0, memory_needed(plan).count));

    Answer answer;
    for (const Connection* connection : part.session->connections())
        answer.addresses.push_back(connection->address());
    parts_.emplace(id, std::move(part));
    return answer;
}

void Performer::move_to(const std::string& cpus) {
    if (cpus != cpus_) cpus::bind_to(cpus_ = cpus);
}

// The rungs of a diagnosis are open together, and use one buffer in turn.
Region Performer::memory_for(const Part& part, const Backend& backend) const {
    const std::size_t size = memory_needed(part.plan).count;
    if (backend.allocate != nullptr) return backend.allocate(part.endpoint, part.plan, size);
    // A collective's buffers are private, as a program's are.
    const auto is_shared = [](const Plan& plan) {
        return find_transport(plan.transport).shares_memory && is_stream(plan.workload);
    };
    const auto kind = [&](const Part& p) {
        return std::tuple(p.plan.transport, is_shared(p.plan), p.plan.settings.huge_pages, p.cpus);
    };
    for (const auto& [id, other] : parts_)
        if (kind(other) == kind(part) && other.memory.bytes.size() >= size) return other.memory;
    const auto make = is_shared(part.plan) ? Buffer::make_shared : Buffer::make_private;
    const auto buffer = std::make_shared<Buffer>(make(size, part.plan.settings.huge_pages));
    return {buffer->region().bytes, buffer->region().handle, buffer};
}

Answer Performer::run(Part& part, const Patience& patience, Seconds start) {
    RankTimes times = part.crew->run(*part.session, part.plan.settings.threads, patience,
                                     Clock::time_point(std::chrono::duration_cast<Clock::duration>(start)));
    return {.start = times.start.time_since_epoch(),
            .end = times.end.time_since_epoch(),
            .operation_times = std::move(times.operations),
            .entries = std::move(times.entries),
            .lining_up = times.lining_up,
            .timings = std::move(times.timings),
            .cpu_load = times.thread_load};
}

Answer Performer::check(Part& part, const Patience& patience) const {
    const auto stale_until =
        Clock::now() + 1.2 * probe_.counter_lifespan(part.endpoint.nic, part.endpoint.port);
    Answer answer{.cpu_load = kernel_load(part.ticks_before, probe_.core_ticks())};
    part.crew->dismiss();
    for (Connection* connection : part.session->connections()) {
        connection->settle(patience);
        if (!answer.route) answer.route = connection->route();
    }
    answer.wrong_data = part.session->check(pulse_);
    std::this_thread::sleep_until(stale_until);
    answer.port_counters = growth(part.port_before, probe_.counters(part.endpoint.nic, part.endpoint.port));
    answer.own_counters = growth(part.own_before, own_counters(*part.session));
    return answer;
}

}  // namespace wiregap

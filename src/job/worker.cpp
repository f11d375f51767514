#include "job/worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "backend/gpu/gpu.hpp"
#include "backend/gpu/paths.hpp"
#include "backend/libraries/library_sockets.hpp"
#include "base/environment.hpp"
#include "base/error_text.hpp"
#include "model/fabric.hpp"
#include "readers/read.hpp"
#include "workload/disk/disk.hpp"
#include "workload/disk/engines.hpp"
#include "workload/workloads.hpp"

namespace wiregap {
namespace {

std::set<unsigned> partners_of(const Plan& plan, unsigned rank) {
    std::set<unsigned> partners;
    for (const Edge pair : plan.pairs)
        if (pair.from == rank || pair.to == rank) partners.insert(pair.from + pair.to - rank);
    return partners;
}

// Only a collective's connection knows who its peers are, so it is asked about every rank.
Addresses addresses_of(const Connection& connection, const Plan& plan, unsigned rank) {
    const std::set<unsigned> partners = partners_of(plan, rank);
    Addresses addresses;
    for (unsigned peer = 0; peer < plan.ranks(); ++peer) {
        if (is_point_to_point(plan.workload) ? !partners.contains(peer) : peer == rank) continue;
        if (std::string address = connection.address_for(peer); !address.empty())
            addresses.emplace(peer, std::move(address));
    }
    return addresses;
}

}  // namespace

RankWorker::RankWorker(RankSetup setup, Heartbeat& heartbeat)
    : setup_(std::move(setup)), heartbeat_(heartbeat) {
    // UCX reads this list itself, and --device wins over it.
    if (!setup_.request.devices.empty()) unset_environment("UCX_NET_DEVICES");
}

Answer RankWorker::execute(const Order& order) {
    heartbeat_.beat();
    const Seconds heard = Clock::now().time_since_epoch();
    Answer answer = attempt(order);
    answer.heard = heard;
    answer.took = Clock::now().time_since_epoch() - heard;
    const Seconds frozen = freezes_.frozen();
    answer.frozen = frozen - frozen_at_check_;
    answer.off_core = descheduled_ + answer.frozen;
    if (order.kind >= OrderKind::check) {
        frozen_at_check_ = frozen;
        descheduled_ = {};
    }
    return answer;
}

Answer RankWorker::attempt(const Order& order) {
    try {
        Answer answer = perform(order);
        heartbeat_.enter(nullptr);
        return answer;
    } catch (const UsageError& error) {
        if (order.may_fail) return {.error = error.what()};
        throw UsageError(fmt::format("rank {}: {}", setup_.rank, error.what()));
    } catch (const std::exception& error) {
        if (order.may_fail) return {.error = error_text(error)};
        throw RunError(fmt::format("rank {}{}: {}", setup_.rank, activity(order), error_text(error)));
    }
}

std::string RankWorker::activity(const Order& order) const {
    const auto part = parts_.find(order.session);
    if (part == parts_.end()) return "";
    const Plan& plan = part->second.plan;
    const std::set<unsigned> partners = partners_of(plan, setup_.rank);
    return fmt::format(", in {}{}{}{}", describe(plan), plan.library ? " by " + *plan.library : "",
                       partners.empty() ? "" : " with rank ", fmt::join(partners, " and rank "));
}

Answer RankWorker::perform(const Order& order) {
    if (order.kind == OrderKind::survey) return survey(order.transport);
    if (order.kind == OrderKind::wake_gpu) return wake_gpu(order.gpu);
    if (order.kind == OrderKind::make_file) return order.file_size ? make_file(*order.file_size) : Answer{};
    for (const auto& [id, part] : parts_) {
        if (part.gpu != nullptr) part.gpu->enter();
        if (order.kind == OrderKind::disconnect)
            std::ranges::for_each(part.session->connections(), &Connection::disconnect);
    }
    if (order.kind == OrderKind::close) parts_.clear();
    for (const Backend* library : libraries_)
        if (order.kind == OrderKind::leave && library->leave != nullptr) library->leave(heartbeat_);
    if (order.plan) return open(order, order.plan_rank.value_or(setup_.rank));
    const auto found = parts_.find(order.session);
    if (found == parts_.end() || order.kind > OrderKind::check) return {};  // this rank has no part in it

    Part& part = found->second;
    move_to(part.cpus);
    if (part.gpu != nullptr) part.gpu->enter();
    const WaitPolicy policy{timeout_of(order, setup_.request), order.is_crowded, &heartbeat_};
    if (order.kind == OrderKind::run) return run(part, policy, order.start);
    if (order.kind == OrderKind::check) return check(part, policy);
    if (order.kind == OrderKind::prepare) {
        part.session->prepare(order.operations, order.epoch, {heartbeat_, part.gpu});
        part.ports_before = port_counters(part);
        part.own_before = part.session->counters();
        part.ticks_before = probe_.core_ticks();
    } else {
        const auto connections = part.session->connections();
        for (std::size_t thread = 0; thread < connections.size(); ++thread)
            connections[thread]->connect(order.addresses.at(thread), policy);
    }
    return {};
}

Answer RankWorker::survey(const std::string& transport) {
    const Backend& backend = setup_.load(transport);
    if (backend.survey == nullptr) {
        libraries_.push_back(&backend);
        return {.version = backend.describe()};
    }
    if (!setup_.hints.pkey)
        setup_.hints.pkey_index = nccl_path_setting("NCCL_IB_PKEY", variables_, setup_.request);
    host_ = probe_.host(backend.survey(setup_.hints));
    // On InfiniBand NCCL needs no GID, so there a setting that was left over from RoCE does no harm.
    const std::vector<PortRef> fabric = fabric_ports(host_);
    if (const auto index = nccl_path_setting("NCCL_IB_GID_INDEX", variables_, setup_.request);
        index && !setup_.hints.gid_index && !fabric.empty() && is_roce(fabric[0].port->framing)) {
        setup_.hints.gid_index = index;
        host_ = probe_.host(backend.survey(setup_.hints));
    }
    if (library_of(setup_.request.library).chooses_its_path) host_.variables = nccl_tuning_variables();
    Answer answer{.host = host_,
                  .devices = setup_.request.devices,
                  .variables = variables_,
                  .memory = setup_.request.memory,
                  .rank = {.device = "",
                           .cpus = allowed_cpus_,
                           .lockable = lockable_memory(),
                           .permitted_cpus = cpus::permitted(),
                           .pid = static_cast<unsigned>(getpid())}};
    // Only rank 0 can tell whether this rank is one that needs a GPU.
    try {
        if (setup_.request.wants_gpu()) answer.gpus = setup_.load("cuda").list_gpus();
    } catch (const RunError& error) {
        answer.why_no_gpu = error.what();
    }
    return answer;
}

// An idle GPU slows its link, so that is read while it copies.
Answer RankWorker::wake_gpu(std::optional<unsigned> number) {
    if (!number) return {};
    const Backend& cuda = setup_.load("cuda");
    GpuContext& gpu = cuda.open_gpu(*number);
    const Region host = gpu.pin(owned(Buffer::make_private((8_MiB).count)));
    const Region device = gpu.allocate(host.bytes.size(), Allocation::plain);
    const auto stream = gpu.open_stream();
    Waiter waiter({setup_.request.timeout, false, &heartbeat_}, Completion::poll);
    for (const auto end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;
         stream->drain(waiter))
        stream->copy(device.bytes.data(), host.bytes);
    return {.gpus = cuda.list_gpus()};
}

Answer RankWorker::make_file(Bytes size) try {
    TestFile& file = file_ ? *file_ : file_.emplace(setup_.request, size, heartbeat_);
    Answer answer{.made = file.prepare_more(heartbeat_)};
    answer.rank.storage = file.storage();
    return answer;
} catch (const std::exception&) {
    file_.reset();  // a job that fails ends without destructors
    throw;
}

Answer RankWorker::open(const Order& order, unsigned plan_rank) {
    const Plan& plan = order.plan.value();
    raise_memlock_limit();  // after the survey, which records the limit that the user's jobs have
    const auto ports = ports_of(host_);
    const auto port_on = [&](unsigned rail) {
        const std::string& device = plan.devices_on(rail).at(plan_rank);
        const auto ref = std::ranges::find(ports, device, device_name);
        if (ref == ports.end()) throw RunError("it cannot see " + device);
        return std::pair(ref->nic->name, *ref->port);
    };
    Part part;
    part.plan = plan;
    part.endpoint = {plan_rank, port_on(0).first, port_on(0).second, setup_.hints};
    for (unsigned rail = 1; rail < plan.rails(); ++rail) part.endpoint.more_rails.push_back(port_on(rail));
    link_downs(part.endpoint);  // so that they count from here
    if (plan.library && !std::exchange(has_confined_library_, true))
        confine_library_sockets(setup_.request, part.endpoint, setup_.hints, order.on_one_host);
    part.cpus = order.cpus;
    move_to(part.cpus);  // first, since memory comes from the node that touches it
    if (const auto number = plan.gpu_of(plan_rank))
        (part.gpu = &setup_.load("cuda").open_gpu(*number))->enter();
    const char* module = plan.copy ? "cuda" : plan.disk ? module_of(plan.disk->engine) : nullptr;
    const Backend& backend = setup_.load(module != nullptr ? module : plan.library.value_or(plan.transport));
    part.memory = memory_for(part, backend, order.room);
    part.session = session_for(part, backend);

    Answer answer;
    for (const Connection* connection : part.session->connections())
        answer.addresses.push_back(addresses_of(*connection, plan, plan_rank));
    parts_.emplace(order.session, std::move(part));
    return answer;
}

std::unique_ptr<Session> RankWorker::session_for(const Part& part, const Backend& backend) const {
    const Plan& plan = part.plan;
    const Region memory = part.memory.part(0, memory_needed(plan, part.endpoint.rank).count);
    if (plan.copy) return open_copy(backend, plan, memory);
    if (plan.disk) return open_disk(backend, setup_.rank, plan, memory, file_.value());
    return open_session(backend, part.endpoint, plan, memory);
}

void RankWorker::move_to(const std::string& cpus) {
    if (cpus != cpus_) cpus::bind_to(cpus_ = cpus);
}

// A diagnosis keeps several plans open but runs one at a time, so they can share a buffer.
Region RankWorker::memory_for(const Part& part, const Backend& backend, Bytes room) const {
    const std::size_t size = memory_needed(part.plan, part.endpoint.rank).count;
    const auto on_gpu = [&](std::size_t bytes) {
        return part.gpu->allocate(bytes, part.plan.gpu->allocation);
    };
    if (backend.allocate != nullptr && !is_staged(backend, part.plan))
        return part.gpu != nullptr ? backend.adopt(part.endpoint, part.plan, on_gpu(size))
                                   : backend.allocate(part.endpoint, part.plan, size);
    for (const auto& [id, other] : parts_)
        if (can_share_memory(other.plan, part.plan) && other.cpus == part.cpus && other.gpu == part.gpu &&
            other.memory.bytes.size() >= size)
            return other.memory;
    if (part.gpu != nullptr) return on_gpu(std::max(size, room.count));
    const auto make = needs_shared_memory(part.plan) ? Buffer::make_shared : Buffer::make_private;
    return owned(make(std::max(size, room.count), part.plan.settings.huge_pages));
}

Answer RankWorker::run(Part& part, const WaitPolicy& policy, Seconds start) {
    const Seconds frozen_before = freezes_.frozen();
    RankTimes times =
        part.threads->run(*part.session, part.plan.settings.threads, part.gpu, policy,
                          Clock::time_point(std::chrono::duration_cast<Clock::duration>(start)));
    descheduled_ += times.run_queue_wait;
    // A rank that is stopped while it has work to do never waits, and its peer may see only a part of the
    // pause.
    if (const Seconds frozen = freezes_.frozen() - frozen_before;
        frozen >= shortest_pause && (times.pauses.empty() || times.pauses.front() < frozen / 2))
        times.pauses.push_back(frozen);
    return {.pauses = std::move(times.pauses),
            .start = times.start.time_since_epoch(),
            .end = times.end.time_since_epoch(),
            .operation_times = std::move(times.operations),
            .entries = std::move(times.entries),
            .lining_up = times.lining_up,
            .timings = std::move(times.timings),
            .cpu_load = times.thread_load};
}

Answer RankWorker::check(Part& part, const WaitPolicy& policy) {
    const auto stale_until =
        Clock::now() + 1.2 * probe_.counter_lifespan(part.endpoint.nic, part.endpoint.port);
    const std::vector<Probe::CoreTicks> ticks = probe_.core_ticks();
    descheduled_ += stolen_time(part.ticks_before, ticks);
    Answer answer{.link_downs = link_downs(part.endpoint), .cpu_load = kernel_load(part.ticks_before, ticks)};
    part.threads->dismiss();
    for (Connection* connection : part.session->connections()) {
        connection->settle(policy);
        if (!answer.route) answer.route = connection->route();
    }
    answer.own_counters = growth(part.own_before, part.session->counters());
    answer.wrong_data = part.session->check({heartbeat_, part.gpu});
    answer.paths = part.session->paths(policy);
    if (const std::string printed = part.session->log(); !printed.empty()) {
        Log log = read_log(printed);
        answer.nccl = std::move(log.nccl);
        answer.signs = std::move(log.signs);
    }
    std::this_thread::sleep_until(stale_until);
    for (const Counters& now : port_counters(part))
        answer.port_counters.push_back(growth(part.ports_before.at(answer.port_counters.size()), now));
    return answer;
}

// Unlike the other counters this one is not taken for each repeat, since a link may drop between two.
std::vector<std::uint64_t> RankWorker::link_downs(const Endpoint& endpoint) {
    std::vector<std::uint64_t> counts;
    for (std::size_t rail = 0; rail <= endpoint.more_rails.size(); ++rail) {
        const Endpoint end = endpoint.for_index(rail);
        const std::uint64_t now = probe_.link_downs(end.nic, end.port);
        const std::uint64_t first =
            first_link_downs_.try_emplace({end.nic, end.port.number}, now).first->second;
        counts.push_back(std::max(now, first) - first);
    }
    return counts;
}

std::vector<Counters> RankWorker::port_counters(const Part& part) const {
    std::vector<Counters> all{probe_.counters(part.endpoint.nic, part.endpoint.port)};
    for (const auto& [nic, port] : part.endpoint.more_rails) all.push_back(probe_.counters(nic, port));
    return all;
}

}  // namespace wiregap

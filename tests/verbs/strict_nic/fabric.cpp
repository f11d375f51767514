// The test's side of the stand-in: set-up, faults and findings.
#include <arpa/inet.h>

#include <stdexcept>
#include <thread>

#include "model.hpp"

namespace strict_nic {
namespace {

std::jthread nic_thread;

// Polling drives the wire, which keeps tests repeatable. Only sleepers need this thread.
void serve_sleepers(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        const std::lock_guard lock(mutex);
        if (std::ranges::any_of(world.completion_queues, &CompletionQueue::armed)) run_wire();
    }
}

Nic make_nic(Device device, std::uint16_t number) {
    if (device.gids.empty()) device.gids.push_back({"fe80::2:c903:0:" + std::to_string(number)});
    Nic nic{};
    nic.node_type = IBV_NODE_CA;
    nic.transport_type = IBV_TRANSPORT_IB;
    device.name.copy(nic.name, sizeof nic.name - 1);
    if (device.infiniband) nic.lid = number;
    for (const Gid& gid : device.gids) {
        ibv_gid& parsed = nic.gids.emplace_back();
        if (!gid.address.empty() && inet_pton(AF_INET6, gid.address.c_str(), parsed.raw) != 1)
            throw std::invalid_argument("not an IPv6 address: " + gid.address);
    }
    nic.spec = std::move(device);
    return nic;
}

}  // namespace

void violate(const std::string& rule) {
    if (std::ranges::count(world.violations, rule) == 0) world.violations.push_back(rule);
}

int refuse(int code, const std::string& rule) {
    violate(rule);
    return errno = code;
}

std::nullptr_t refuse_creation(const std::string& rule) {
    refuse(EINVAL, rule);
    return nullptr;
}

Fabric::Fabric(std::vector<Device> devices) {
    const std::lock_guard lock(mutex);
    if (nic_thread.joinable()) throw std::logic_error("only one Fabric may exist at a time");
    World fresh;
    std::uint16_t number = 10;
    for (Device& device : devices) fresh.nics.push_back(make_nic(std::move(device), ++number));
    world = std::move(fresh);
    nic_thread = std::jthread(serve_sleepers);
}

Fabric::~Fabric() {
    nic_thread = {};
    const std::lock_guard lock(mutex);
    world = {};
}

std::vector<std::string> Fabric::violations() const {
    const std::lock_guard lock(mutex);
    return world.violations;
}

std::size_t Fabric::live_objects() const {
    const std::lock_guard lock(mutex);
    return world.device_lists.size() + world.contexts.size() + world.domains.size() + world.regions.size() +
           world.channels.size() + world.completion_queues.size() + world.queue_pairs.size();
}

Statistics Fabric::statistics() const {
    const std::lock_guard lock(mutex);
    return world.statistics;
}

void Fabric::corrupt_payloads() {
    const std::lock_guard lock(mutex);
    world.corrupt = true;
}

void Fabric::cut(const std::string& device) {
    const std::lock_guard lock(mutex);
    const auto nic = std::ranges::find_if(world.nics, [&](const Nic& n) { return n.spec.name == device; });
    if (nic == world.nics.end()) throw std::invalid_argument("no such device: " + device);
    nic->cut = true;
}

}  // namespace strict_nic

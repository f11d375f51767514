#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/addresses.hpp"
#include "backend/contract.hpp"
#include "verbs/gids.hpp"
#include "verbs/handles.hpp"
#include "verbs/manager.hpp"
#include "verbs/partitions.hpp"

namespace wiregap::verbs {

constexpr unsigned mtu_bytes(ibv_mtu code) { return 128U << static_cast<unsigned>(code); }

// An open port and a protection domain. It must outlive all that is made from it.
class Device {
public:
    Device(const Endpoint& endpoint, const Plan& plan);

    // Null for an empty range.
    Owned<ibv_mr> register_memory(const Region& memory, unsigned access) const;

    bool is_on_gpu() const { return gpu_path_.has_value(); }
    std::set<DataPath> paths() const { return taken_ ? std::set{*taken_} : std::set<DataPath>(); }

    ibv_context* context() const { return context_.get(); }
    ibv_pd* domain() const { return domain_.get(); }
    const ibv_device_attr& limits() const { return limits_; }
    const ibv_port_attr& port() const { return port_; }
    const Settings& settings() const { return settings_; }
    const Endpoint& endpoint() const { return endpoint_; }
    // Those that this rank may use.
    const std::vector<Gid>& gids() const { return gids_; }
    const std::vector<Partition>& partitions() const { return partitions_; }
    // It has no immediate data, and does not wait for a receiver that is not ready.
    bool is_iwarp() const { return context_->device->transport_type == IBV_TRANSPORT_IWARP; }
    // NVIDIA's NICs let switches spread the packets of a plain write over many routes, but not those of one
    // with immediate data.
    bool routes_adaptively() const { return limits_.vendor_id == 0x02c9; }
    // Null without -R.
    ConnectionManager* manager() const { return manager_.get(); }

private:
    ibv_mr* register_plainly(std::span<std::byte> memory, unsigned access) const;
    Owned<ibv_mr> register_on_gpu(const Region& memory, unsigned access) const;

    Endpoint endpoint_;
    std::optional<GpuPath> gpu_path_;
    mutable std::optional<DataPath> taken_;  // set by the first registration, before any thread starts
    Settings settings_;
    Owned<ibv_context> context_;
    Owned<ibv_pd> domain_;
    ibv_device_attr limits_{};
    ibv_port_attr port_{};
    std::vector<Gid> gids_;
    std::vector<Partition> partitions_;
    std::unique_ptr<ConnectionManager> manager_;
};

}  // namespace wiregap::verbs

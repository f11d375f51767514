#include "ucx/path.hpp"

#include <ucs/config/global_opts.h>
#include <ucs/debug/log_def.h>

#include <array>
#include <cstdio>
#include <sstream>

#include "backend/libraries/ucx_tls.hpp"
#include "base/environment.hpp"

namespace wiregap::ucx {
namespace {

thread_local std::string last_lanes;

ucs_log_level_t users_level() {
    static const ucs_log_level_t level = ucs_global_opts.log_component.log_level;
    return level;
}

// As in "ep_cfg[0]: rma(posix/memory)" or, later, "name intra-node cfg#0 rma_am(tcp/lo) am(tcp/lo)".
ucs_log_func_rc_t read_line(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                            ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                            const char* format, va_list arguments) {
    std::array<char, 2048> chars{};
    std::vsnprintf(chars.data(), chars.size(), format, arguments);
    const std::string line = chars.data();
    if (const std::size_t at = line.rfind("cfg");
        at != std::string::npos && line.find('(', at) != std::string::npos)
        last_lanes = line.substr(line.find(' ', at) + 1);
    if (level <= users_level()) std::fprintf(stderr, "UCX %s %s\n", ucs_log_level_names[level], line.c_str());
    return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

std::map<std::string, std::string> steer(const Endpoint& endpoint, const Plan& plan) {
    const Framing framing = endpoint.port.framing;
    const auto set = [](const char* name, unsigned value) { set_environment(name, std::to_string(value)); };
    if (is_rdma(framing) && framing != Framing::infiniband)
        set("UCX_IB_TRAFFIC_CLASS", plan.settings.traffic_class);
    if (plan.settings.service_level != 0) set("UCX_IB_SL", plan.settings.service_level);
    if (endpoint.hints.gid_index) set("UCX_IB_GID_INDEX", *endpoint.hints.gid_index);

    // NIXL puts the result into the environment, so the user's values are those of the first call.
    static const std::string users_tls = from_environment("UCX_TLS").value_or("");
    static const std::optional<std::string> users_devices = from_environment("UCX_NET_DEVICES");
    // Not cuda_ipc, which would pass the NIC by.
    const std::string for_gpu = plan.gpu_of(endpoint.rank) ? ",cuda_copy" : "";
    // The rank is given an interface only if the user has asked for tcp.
    if (is_tcp(framing))
        return {{"NET_DEVICES", endpoint.nic},
                {"TLS", ucx_tls::asks_for_tcp(users_tls) ? users_tls : "tcp" + for_gpu}};
    // Loopback without tcp is no device at all, which keeps shared memory off the NICs.
    if (!is_rdma(framing)) return {{"NET_DEVICES", "lo"}, {"TLS", ucx_tls::without_tcp(users_tls)}};
    const bool keeps_users_tls = !users_tls.empty() && ucx_tls::allows_rdma(users_tls);
    return {
        {"NET_DEVICES", users_devices.value_or(endpoint.nic + ':' + std::to_string(endpoint.port.number))},
        {"TLS", keeps_users_tls ? ucx_tls::without_tcp(users_tls) : "ib" + for_gpu}};
}

void listen_to_log() {
    [[maybe_unused]] static const bool once = [] {
        if (users_level() < UCS_LOG_LEVEL_INFO) ucs_global_opts_set_value("LOG_LEVEL", "info");
        ucs_log_push_handler(read_line);
        return true;
    }();
}

std::optional<Route> route_of(const std::function<void()>& connect) {
    last_lanes.clear();
    connect();
    // One-sided calls take the rma lanes, where there are any. All else takes those listed first.
    const std::size_t rma = last_lanes.find("rma");
    const std::size_t start = rma != std::string::npos ? rma : 0;
    const std::size_t open = last_lanes.find('(', start);
    if (open == std::string::npos) return std::nullopt;

    const std::size_t close = last_lanes.find(')', open);
    const std::size_t name = last_lanes.find_last_of(' ', open) + 1;
    Route route{
        last_lanes.substr(name, close + 1 - name), {}, last_lanes.compare(name, open - name, "rma_am") == 0};
    std::istringstream lanes(last_lanes.substr(open + 1, close - open - 1));
    for (std::string lane; lanes >> lane;) route.lanes.push_back(lane);
    return route;
}

}  // namespace wiregap::ucx

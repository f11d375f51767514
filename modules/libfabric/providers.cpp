#include "libfabric/providers.hpp"

#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstring>

#include "base/environment.hpp"
#include "libfabric/libfabric.hpp"

namespace wiregap::libfabric {
namespace {

// Reliable datagrams with tags and RMA, in no promised order, which is all that EFA's hardware gives. Null if
// there are none.
Owned<fi_info> offers_of(const std::string& provider, bool reaches_a_gpu = false,
                         const char* address = nullptr) {
    const Owned<fi_info> hints(fi_allocinfo());
    if (!hints) throw std::bad_alloc();
    hints->caps = FI_TAGGED | FI_RMA | (reaches_a_gpu ? FI_HMEM : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_HMEM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    if (!provider.empty()) hints->fabric_attr->prov_name = strdup(provider.c_str());
    fi_info* offers = nullptr;
    const int result = fi_getinfo(std::min(fi_version(), newest_interface), address, nullptr,
                                  address != nullptr ? FI_SOURCE : 0, hints.get(), &offers);
    if (result != -FI_ENODATA) check(result, "fi_getinfo");
    return Owned<fi_info>(offers);
}

std::string nic_of(const fi_info& offer) {
    const std::string domain = offer.domain_attr->name;
    return domain.ends_with("-rdm") ? domain.substr(0, domain.rfind('-')) : domain;
}

std::string usual_provider(Framing framing) {
    return framing == Framing::none   ? "shm"
           : is_tcp(framing)          ? "tcp"
           : framing == Framing::rdma ? ""
                                      : "verbs";
}

}  // namespace

void fail(std::string_view call, long code) {
    throw RunError(fmt::format("{} in libfabric: {}", call, fi_strerror(static_cast<int>(code))));
}

std::string describe() {
    return fmt::format("libfabric {}.{}", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
}

std::vector<Nic> survey(const LocalHints& /*hints*/) {
    std::vector<Nic> nics;
    for (const char* provider : {"efa", "cxi"}) {
        const Owned<fi_info> offers = offers_of(provider);
        for (const fi_info* offer = offers.get(); offer != nullptr; offer = offer->next) {
            if (std::ranges::count(nics, nic_of(*offer), &Nic::name) != 0) continue;
            Port port{.active = true, .framing = Framing::rdma, .mtu = 4096, .address = provider};
            if (const fi_link_attr* link = offer->nic != nullptr ? offer->nic->link_attr : nullptr) {
                port.active = link->state != FI_LINK_DOWN;
                if (link->speed != 0) port.rate = BitRate{real(link->speed)};
                if (link->mtu >= 256) port.mtu = static_cast<unsigned>(link->mtu);
            }
            port.best_mtu = port.mtu;
            nics.push_back({nic_of(*offer), {port}});
        }
    }
    if (nics.empty())
        throw RunError(
            "libfabric finds no EFA or Slingshot device; see whether fi_info -p efa lists one, and in a "
            "container pass it in");
    std::ranges::sort(nics, {}, [](const Nic& nic) { return std::pair(nic.name.size(), nic.name); });
    return nics;
}

void size_queues_for(unsigned ranks) {
    [[maybe_unused]] static const bool once = [&] {
        if (!from_environment("FI_UNIVERSE_SIZE"))
            set_environment("FI_UNIVERSE_SIZE", std::to_string(std::max(ranks, 16U)));
        return true;
    }();
}

Owned<fi_info> provider_for(const Endpoint& endpoint, bool reaches_a_gpu) {
    const Framing framing = endpoint.port.framing;
    std::string provider = endpoint.hints.provider;
    // libfabric follows that variable itself.
    if (provider.empty() && !from_environment("FI_PROVIDER")) provider = usual_provider(framing);
    // It must listen on that address alone.
    const Owned<fi_info> offers =
        offers_of(provider, reaches_a_gpu, is_tcp(framing) ? endpoint.port.address.c_str() : nullptr);
    for (const fi_info* offer = offers.get(); offer != nullptr; offer = offer->next)
        if (nic_of(*offer) == (framing == Framing::none ? "shm" : endpoint.nic))
            return Owned<fi_info>(fi_dupinfo(offer));
    throw RunError(fmt::format("libfabric has no provider {}for {}{}",
                               provider.empty() ? "" : "'" + provider + "' ", endpoint.nic,
                               reaches_a_gpu ? " that reaches GPU memory" : ""));
}

}  // namespace wiregap::libfabric

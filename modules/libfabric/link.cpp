#include "libfabric/link.hpp"

#include <fmt/core.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <array>

#include "backend/addresses.hpp"
#include "backend/gpu/gpu.hpp"
#include "base/secrets.hpp"

namespace wiregap::libfabric {
namespace {

template <class T>
Owned<T> make(std::string_view call, auto open) {
    T* object = nullptr;
    check(open(&object), call);
    return Owned<T>(object);
}

// The installed library may be newer than its headers here, and use fields that were added to a struct since.
template <class T>
struct Extended {
    T known{};
    std::array<std::uint64_t, 8> newer{};
};

// Slingshot has 48 bits for it: 14 of the sender, 10 of its QP, and 24 of the message's number.
std::uint64_t tag_of(const Call& call, std::uint64_t secret) {
    const std::uint64_t qp = std::uint64_t{call.qp.edge.from} << 10U | call.qp.index;
    return ((qp << 24U | (call.number & 0xffffffU)) ^ secret) & ((1ULL << 48U) - 1);
}

}  // namespace

Link::Link(const Endpoint& endpoint, const Plan& plan, std::vector<Region> local, const Region& exposed,
           const std::vector<Qp>& qps, std::size_t queues)
    : rank_(endpoint.rank),
      nic_(endpoint.nic),
      is_on_a_nic_(is_rdma(endpoint.port.framing)),
      secret_(random_secret<std::uint64_t>()),
      queues_(queues) {
    std::erase_if(local, [](const Region& memory) { return memory.bytes.empty(); });
    size_queues_for(plan.ranks());
    const bool reaches_a_gpu = (local.empty() ? exposed : local[0]).on_gpu != nullptr;
    info_ = provider_for(endpoint, reaches_a_gpu);
    info_->tx_attr->op_flags = 0;  // each call has its own
    for (const Qp qp : qps) peers_[peer_of(qp, rank_)];

    fabric_ = make<fid_fabric>("fi_fabric",
                               [&](auto made) { return fi_fabric(info_->fabric_attr, made, nullptr); });
    domain_ = make<fid_domain>("fi_domain on " + nic_, [&](auto made) {
        return fi_domain(fabric_.get(), info_.get(), made, nullptr);
    });
    fi_av_attr table{};
    table.type = FI_AV_TABLE;
    table.count = peers_.size() + 1;
    addresses_ = make<fid_av>("fi_av_open",
                              [&](auto made) { return fi_av_open(domain_.get(), &table, made, nullptr); });
    fi_cq_attr queue{};
    queue.format = FI_CQ_FORMAT_CONTEXT;
    queue.size = info_->tx_attr->size + info_->rx_attr->size;
    completions_ = make<fid_cq>("fi_cq_open",
                                [&](auto made) { return fi_cq_open(domain_.get(), &queue, made, nullptr); });
    endpoint_ = make<fid_ep>(
        "fi_endpoint", [&](auto made) { return fi_endpoint(domain_.get(), info_.get(), made, nullptr); });
    check(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0), "fi_ep_bind");
    check(fi_ep_bind(endpoint_.get(), &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    if (reaches_a_gpu) forbid_copies_through_the_host();
    check(fi_enable(endpoint_.get()), "fi_enable");

    for (const Region& memory : local) register_memory(memory, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
    if (exposed.bytes.empty()) return;
    register_memory(exposed, FI_REMOTE_READ | FI_REMOTE_WRITE);
    exposed_key_ = fi_mr_key((regions_.empty() ? bound_regions_ : regions_).back().region.get());
    if ((info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0)
        exposed_address_ = address_of(exposed.bytes.data());
}

// Without GPUDirect RDMA, EFA still registers GPU memory, and then copies through the host. Forbidding it the
// CUDA API fails in just that case. That also stops it from setting SYNC_MEMOPS, which fails on cuMemMap's
// memory. Slingshot needs the CUDA API and may ignore a dma-buf, so its path stays unknown.
void Link::forbid_copies_through_the_host() {
    const std::string_view provider = info_->fabric_attr->prov_name;
    if (provider.starts_with("verbs")) gpu_path_ = DataPath::dma_buf;
    if (provider != "efa") return;
    constexpr int cuda_api_permitted = 10;  // newer than the headers at hand
    const bool no = false;
    const int result = fi_setopt(&endpoint_->fid, FI_OPT_ENDPOINT, cuda_api_permitted, &no, sizeof no);
    if (result == 0) gpu_path_ = DataPath::dma_buf;
    if (result == -FI_EOPNOTSUPP) gpu_path_ = DataPath::staged;
}

// Null if the driver or the provider has no dma-buf. The headers at hand may be older than the library, so
// its layout is spelled out.
Owned<fid_mr> Link::register_dma_buf(const Region& memory, const fi_mr_attr& attributes) const try {
    if (!is_on_a_nic_ || fi_version() < newest_interface) return nullptr;
    constexpr std::uint64_t by_dma_buf = 1ULL << 40U;
    const DmaBuf exported = memory.on_gpu->export_dma_buf(memory.bytes);
    const struct {
        int file;
        std::uint64_t offset;
        std::size_t length;
        std::uint64_t base;
    } part{exported.file.get(), exported.offset, memory.bytes.size(),
           address_of(memory.bytes.data()) - exported.offset};
    Extended<fi_mr_attr> wanted{attributes};
    wanted.known.mr_iov = reinterpret_cast<const iovec*>(&part);
    return make<fid_mr>("fi_mr_regattr", [&](auto made) {
        return fi_mr_regattr(domain_.get(), &wanted.known, by_dma_buf, made);
    });
} catch (const RunError&) {
    return nullptr;
}

void Link::register_memory(const Region& memory, std::uint64_t access) {
    const iovec range{memory.bytes.data(), memory.bytes.size()};
    Extended<fi_mr_attr> wanted;
    wanted.known.mr_iov = &range;
    wanted.known.iov_count = 1;
    wanted.known.access = access;
    // Where the provider leaves the key to us, nobody must guess it.
    wanted.known.requested_key = random_secret<std::uint64_t>() >>
                                 (64 - 8 * std::clamp<std::size_t>(info_->domain_attr->mr_key_size, 1, 7));
    Owned<fid_mr> region;
    if (memory.on_gpu != nullptr) {
        wanted.known.iface = FI_HMEM_CUDA;
        wanted.known.device.cuda = static_cast<int>(memory.on_gpu->gpu().number());
        region = register_dma_buf(memory, wanted.known);
        paths_.insert(region || gpu_path_ == DataPath::staged ? gpu_path_ : DataPath::unseen);
    }
    if (!region)
        region = make<fid_mr>("fi_mr_regattr on " + nic_, [&](auto made) {
            return fi_mr_regattr(domain_.get(), &wanted.known, 0, made);
        });
    const bool is_bound = (info_->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0;
    if (is_bound) {
        check(fi_mr_bind(region.get(), &endpoint_->fid, 0), "fi_mr_bind");
        check(fi_mr_enable(region.get()), "fi_mr_enable");
    }
    (is_bound ? bound_regions_ : regions_).push_back({memory, std::move(region)});
}

const Link::Registered* Link::region_of(const std::byte* data) const {
    for (const Registered& one : regions_.empty() ? bound_regions_ : regions_)
        if (address_of(data) - address_of(one.memory.bytes.data()) < one.memory.bytes.size()) return &one;
    return nullptr;
}

std::string Link::address_for(unsigned peer) const {
    if (!peers_.contains(peer)) return "";
    std::array<char, 256> name{};
    std::size_t length = name.size();
    check(fi_getname(&endpoint_->fid, name.data(), &length), "fi_getname");
    return join_parts({{name.data(), length},
                       std::to_string(exposed_key_),
                       std::to_string(exposed_address_),
                       std::to_string(secret_)});
}

// A target learns its initiator's address too, which EFA needs.
void Link::connect(const Addresses& addresses) {
    for (auto& [rank, peer] : peers_) {
        const std::string& address = address_from(addresses, rank);
        const auto number = [&](std::size_t index) { return std::stoull(part_of(address, index)); };
        peer = {FI_ADDR_UNSPEC, number(1), number(2), number(3)};
        const int inserted =
            fi_av_insert(addresses_.get(), part_of(address, 0).c_str(), 1, &peer.address, 0, nullptr);
        if (inserted != 1)
            fail(fmt::format("fi_av_insert of rank {}", rank), inserted < 0 ? -inserted : FI_EADDRNOTAVAIL);
    }
}

Route Link::route() const {
    const std::string provider = info_->fabric_attr->prov_name;
    return {fmt::format("{} on {}", provider, nic_), {provider + '/' + nic_}};
}

bool Link::issue(Call& call) {
    const Peer& peer = peers_.at(peer_of(call.qp, rank_));
    iovec data{const_cast<std::byte*>(call.data.data()), call.data.size()};
    const Registered* memory = region_of(call.data.data());
    void* descriptor = fi_mr_desc(memory->region.get());
    const std::uint64_t flags = FI_COMPLETION | call.flags;
    ssize_t result = 0;
    if (call.verb == Verb::receive) {
        const fi_msg_tagged message{&data, &descriptor, 1, FI_ADDR_UNSPEC, tag_of(call, secret_),
                                    0,     &call,       0};
        result = fi_trecvmsg(endpoint_.get(), &message, FI_COMPLETION);
    } else if (call.verb != Verb::send) {
        const fi_rma_iov target{peer.memory + call.offset, data.iov_len, peer.key};
        const fi_msg_rma message{&data, &descriptor, 1, peer.address, &target, 1, &call, 0};
        result = call.verb == Verb::write ? fi_writemsg(endpoint_.get(), &message, flags)
                                          : fi_readmsg(endpoint_.get(), &message, FI_COMPLETION);
    } else if (call.flags == FI_INJECT_COMPLETE && data.iov_len <= info_->tx_attr->inject_size &&
               memory->memory.on_gpu == nullptr) {
        result =
            fi_tinject(endpoint_.get(), data.iov_base, data.iov_len, peer.address, tag_of(call, peer.secret));
        call.is_done = result == 0;
    } else {
        const fi_msg_tagged message{&data, &descriptor, 1, peer.address, tag_of(call, peer.secret),
                                    0,     &call,       0};
        result = fi_tsendmsg(endpoint_.get(), &message, flags);
    }
    if (result != -FI_EAGAIN) check(result, "a call");
    return result == 0;
}

void Link::start(std::size_t queue, const Call& call) {
    if (call.data.size() > info_->ep_attr->max_msg_size)
        throw UsageError(fmt::format("libfabric's {} takes messages of at most {}",
                                     info_->fabric_attr->prov_name,
                                     text(Bytes{info_->ep_attr->max_msg_size})));
    const std::uint64_t number = started(queue);
    Call& added = queues_[queue].calls.emplace_back(call);
    added.number = number;
    const auto peer = call.verb == Verb::receive ? std::nullopt : std::optional(peer_of(call.qp, rank_));
    if (waiting_.contains(peer) || !issue(added)) waiting_[peer].push_back(&added);
    has_moved_ = has_moved_ || added.is_done;
}

void Link::take_completions() {
    std::array<fi_cq_entry, 32>
        entries;  // NOLINT(cppcoreguidelines-pro-type-member-init): the call fills them
    const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
    if (count == -FI_EAGAIN) return;
    if (count == -FI_EAVAIL) {
        Extended<fi_cq_err_entry> error;
        check(fi_cq_readerr(completions_.get(), &error.known, 0), "fi_cq_readerr");
        throw RunError(fmt::format("a request on {} failed in libfabric: {} (provider's error {})", nic_,
                                   fi_strerror(error.known.err), error.known.prov_errno));
    }
    check(count, "fi_cq_read");
    for (const fi_cq_entry& entry : std::span(entries).first(static_cast<std::size_t>(count)))
        static_cast<Call*>(entry.op_context)->is_done = has_moved_ = true;
}

bool Link::progress() {
    take_completions();
    for (auto& [peer, calls] : waiting_)
        for (; !calls.empty() && issue(*calls.front()); calls.pop_front()) has_moved_ = true;
    std::erase_if(waiting_, [](const auto& entry) { return entry.second.empty(); });
    if (!std::exchange(has_moved_, false)) return false;
    for (Queue& queue : queues_)
        for (; !queue.calls.empty() && queue.calls.front().is_done; queue.calls.pop_front())
            ++queue.completed;
    return true;
}

}  // namespace wiregap::libfabric

// Devices, ports, protection domains and memory regions.
#include <sys/mman.h>
#include <sys/uio.h>

#include <bit>

#include "model.hpp"

// These macros choose among the real symbols defined here.
#undef ibv_get_device_list
#undef ibv_query_port
#undef ibv_reg_mr

using namespace strict_nic;

ibv_device** ibv_get_device_list(int* num_devices) {
    const std::lock_guard lock(mutex);
    auto& list = world.device_lists.emplace_back();
    for (Nic& nic : world.nics) list.push_back(&nic);
    if (num_devices) *num_devices = static_cast<int>(list.size());
    list.push_back(nullptr);
    return list.data();
}

void ibv_free_device_list(ibv_device** list) {
    const std::lock_guard lock(mutex);
    if (world.device_lists.remove_if([&](const auto& known) { return known.data() == list; }) == 0)
        violate("freed a device list that is not live");
}

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
    const std::lock_guard lock(mutex);
    if (world.device_lists.empty()) return refuse_creation("opened a device after freeing its list");
    Context& context = world.contexts.emplace_back();
    context.device = device;
    context.ops = data_path();
    context.async_fd = context.events.fd();
    context.num_comp_vectors = 1;
    return &context;
}

int ibv_close_device(ibv_context* context) {
    const std::lock_guard lock(mutex);
    if (any_refers_to(world.domains, &ibv_pd::context, context) ||
        any_refers_to(world.channels, &Channel::context, context) ||
        any_refers_to(world.completion_queues, &CompletionQueue::context, context)) {
        refuse(EBUSY, "closed a device with a live PD, CQ or channel");
        return -1;
    }
    return release(world.contexts, static_cast<Context*>(context));
}

int ibv_query_device(ibv_context* context, ibv_device_attr* attr) {
    const Device& spec = nic_of(context).spec;
    *attr = {};
    attr->phys_port_cnt = 1;
    attr->max_pkeys = 128;
    attr->vendor_id = 0x02c9;
    attr->atomic_cap = IBV_ATOMIC_HCA;
    attr->max_mr_size = UINT64_MAX;
    attr->max_qp = attr->max_cq = attr->max_mr = attr->max_pd = 1 << 16;
    attr->max_sge = attr->max_sge_rd = max_sge;
    attr->max_qp_wr = static_cast<int>(spec.max_queue);
    attr->max_cqe = static_cast<int>(spec.max_cqe);
    attr->max_qp_rd_atom = attr->max_qp_init_rd_atom = static_cast<int>(spec.max_reads);
    return 0;
}

// The header's wrapper calls this with a whole, zeroed ibv_port_attr.
int ibv_query_port(ibv_context* context, std::uint8_t port_num, _compat_ibv_port_attr* port_attr) {
    const std::lock_guard lock(mutex);
    if (port_num != 1) return refuse(EINVAL, "queried a port that does not exist");
    const Nic& nic = nic_of(context);
    auto& port = *reinterpret_cast<ibv_port_attr*>(port_attr);
    port.state = nic.spec.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    port.phys_state = nic.spec.active ? 5 : 2;  // link up, polling
    port.max_mtu = IBV_MTU_4096;
    port.active_mtu = static_cast<ibv_mtu>(std::countr_zero(nic.spec.mtu / 128));
    port.gid_tbl_len = static_cast<int>(nic.gids.size());
    port.pkey_tbl_len = static_cast<std::uint16_t>(nic.spec.pkeys.size());
    port.max_msg_sz = nic.spec.max_message;
    port.lid = nic.lid;
    port.active_width = 2;   // four lanes
    port.active_speed = 32;  // of 25 Gb/s
    port.link_layer = nic.spec.infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
    if (nic.spec.needs_grh) port.flags = IBV_QPF_GRH_REQUIRED;
    return 0;
}

int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port_num, std::uint32_t gid_index,
                      ibv_gid_entry* entry, std::uint32_t flags, std::size_t) {
    const std::lock_guard lock(mutex);
    const Nic& nic = nic_of(context);
    if (port_num != 1 || flags != 0 || gid_index >= nic.gids.size())
        return refuse(EINVAL, "queried a GID with a bad port, index or flags");
    if (!nic.has_gid(gid_index)) return ENODATA;
    const auto roce = nic.spec.gids[gid_index].v2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1;
    *entry = {nic.gids[gid_index], gid_index, port_num, nic.spec.infiniband ? IBV_GID_TYPE_IB : roce,
              nic.spec.gids[gid_index].interface};
    return 0;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t, int index, __be16* pkey) {
    *pkey = htobe16(nic_of(context).spec.pkeys.at(static_cast<std::size_t>(index)));
    return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
    const std::lock_guard lock(mutex);
    return &world.domains.emplace_back(ibv_pd{context, 0});
}

int ibv_dealloc_pd(ibv_pd* pd) {
    const std::lock_guard lock(mutex);
    if (any_refers_to(world.regions, &Region::pd, pd) || any_refers_to(world.queue_pairs, &QueuePair::pd, pd))
        return refuse(EBUSY, "deallocated a PD with a live MR or QP");
    return release(world.domains, pd);
}

static Region* add_region(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
    if (!addr || length == 0) return refuse_creation("registered an empty range");
    if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) && !(access & IBV_ACCESS_LOCAL_WRITE))
        return refuse_creation("registered for remote writes without LOCAL_WRITE");
    ++world.statistics.registrations;
    if (access & IBV_ACCESS_RELAXED_ORDERING) ++world.statistics.relaxed_registrations;
    const std::uint32_t lkey = world.next_number++, rkey = world.next_number++;
    return &world.regions.emplace_back(Region{{pd->context, pd, addr, length, 0, lkey, rkey}, iova, access});
}

static std::nullptr_t decline(int code) {
    errno = code;
    return nullptr;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
    char first = 0;
    const iovec to{&first, 1}, from{addr, 1};
    if (addr && length != 0 && process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT) {
        const auto& peer_memory = nic_of(pd->context).spec.peer_memory;
        if (!peer_memory) return decline(EFAULT);
        addr = peer_memory(addr);
    }
    const std::lock_guard lock(mutex);
    std::uint64_t locked = length;
    for (const Region& region : world.regions)
        locked += region.context->device == pd->context->device ? region.length : 0;
    return locked > nic_of(pd->context).spec.lockable ? decline(ENOMEM)
                                                      : add_region(pd, addr, length, iova, access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, std::uint64_t offset, std::size_t length, std::uint64_t iova, int fd,
                          int access) {
    const std::lock_guard lock(mutex);
    if (!nic_of(pd->context).spec.has_dma_buf) return decline(EOPNOTSUPP);
    if ((iova - offset) % 4096 != 0)
        return refuse_creation("a dma-buf's iova and offset differ within a page");
    const std::size_t size = offset + length;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, lseek(fd, 0, SEEK_CUR));
    if (start == MAP_FAILED) return refuse_creation("registered a file that is no dma-buf");
    const std::shared_ptr<void> mapping(start, [size](void* place) { munmap(place, size); });
    Region* region =
        add_region(pd, static_cast<char*>(start) + offset, length, iova, static_cast<unsigned>(access));
    if (region) region->mapping = mapping;
    return region;
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr),
                            static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* mr) {
    const std::lock_guard lock(mutex);
    return release(world.regions, static_cast<Region*>(mr));
}

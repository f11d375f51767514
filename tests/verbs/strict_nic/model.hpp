// The state behind the verbs handles. All of it is guarded by `mutex`.
#pragma once

#include <infiniband/verbs.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <list>
#include <memory>
#include <mutex>

#include "strict_nic.hpp"

namespace strict_nic {

constexpr int max_sge = 4;

struct Nic : ibv_device {
    Device spec;
    std::uint16_t lid;
    std::vector<ibv_gid> gids;
    bool cut;

    bool has_gid(std::size_t index) const { return index < gids.size() && !spec.gids[index].address.empty(); }
};

// A queue whose descriptor is readable exactly while it holds something.
template <class Event>
class EventQueue {
public:
    EventQueue() = default;
    EventQueue(const EventQueue&) = delete;
    EventQueue& operator=(const EventQueue&) = delete;
    ~EventQueue() { close(fd_); }

    int fd() const { return fd_; }
    bool empty() const { return events_.empty(); }
    void push(Event event) {
        events_.push_back(event);
        eventfd_write(fd_, 1);
    }
    Event pop() {
        const Event event = events_.front();
        events_.pop_front();
        count_down();
        return event;
    }
    void discard_if(auto matches) {
        for (auto count = std::erase_if(events_, matches); count > 0; --count) count_down();
    }

private:
    void count_down() {
        eventfd_t one;
        eventfd_read(fd_, &one);
    }

    int fd_ = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
    std::deque<Event> events_;
};

struct Context : ibv_context {
    EventQueue<ibv_async_event> events;
};

struct Region : ibv_mr {
    std::uint64_t iova;
    unsigned access;
    std::shared_ptr<void> mapping{};  // of a dma-buf
};

struct Channel : ibv_comp_channel {
    EventQueue<ibv_cq*> events;
};

// Slots are freed only by polling a completion, which also frees all earlier ones.
template <class Request>
struct WorkQueue {
    std::deque<Request> pending;
    std::uint64_t posted, freed;
};

struct Receive {
    std::uint64_t wr_id, sequence;
    std::vector<ibv_sge> pieces;
};

struct Send {
    ibv_send_wr wr;  // its pointers are cleared
    std::uint64_t sequence, length;
    std::vector<ibv_sge> pieces;
    std::string inline_data;
    bool found_no_receive;
};

struct QueuePair : ibv_qp {
    ibv_qp_cap cap;
    bool signal_all;
    std::uint32_t ece;
    ibv_qp_attr init, rtr, rts;  // as given at each transition
    WorkQueue<Send> sends;
    WorkQueue<Receive> receives;
    unsigned unacknowledged_async;
};

struct Completion {
    ibv_wc wc;
    std::uint64_t* freed;  // of the work queue it came from
    std::uint64_t sequence;
};

struct CompletionQueue : ibv_cq {
    std::deque<Completion> entries;
    bool armed, overrun;
    unsigned unacknowledged, unacknowledged_async;
};

// Lists, because handles are the addresses of their elements.
struct World {
    std::list<Nic> nics;
    std::list<std::vector<ibv_device*>> device_lists;
    std::list<Context> contexts;
    std::list<ibv_pd> domains;
    std::list<Region> regions;
    std::list<Channel> channels;
    std::list<CompletionQueue> completion_queues;
    std::list<QueuePair> queue_pairs;
    std::uint32_t next_number = 0x100;  // for keys and QP numbers, so that no two are alike
    bool corrupt = false;
    std::vector<std::string> violations;
    Statistics statistics{};
};

inline std::mutex mutex;
inline World world;

inline Nic& nic_of(const ibv_context* context) { return *static_cast<Nic*>(context->device); }
inline bool is_atomic(ibv_wr_opcode opcode) {
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}
inline unsigned mtu_bytes(ibv_mtu mtu) { return 128U << mtu; }

template <class Object, class Owner, class Base>
bool any_refers_to(const std::list<Object>& objects, Owner* Base::*member, const Owner* owner) {
    return std::ranges::any_of(objects, [&](const Object& object) { return object.*member == owner; });
}

template <class Object>
int release(std::list<Object>& objects, const Object* handle) {
    objects.remove_if([&](const Object& object) { return &object == handle; });
    return 0;
}

void violate(const std::string& rule);
// Both record a violation and set errno. The first returns the code too.
int refuse(int code, const std::string& rule);
std::nullptr_t refuse_creation(const std::string& rule);

void complete(ibv_cq* queue, const Completion& completion);
void raise_async(ibv_context* context, const ibv_async_event& event);
void discard_async(ibv_context* context, const void* object);

// The calls that verbs.h dispatches through the context.
ibv_context_ops data_path();

// Null if requests would go unanswered.
QueuePair* reachable_peer(const QueuePair& qp);
// Executes, or flushes, every request that can be.
void run_wire();

}  // namespace strict_nic

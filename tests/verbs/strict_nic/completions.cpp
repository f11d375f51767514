// Completion queues, their channels, and asynchronous events.
#include <fcntl.h>
#include <poll.h>

#include "model.hpp"

namespace strict_nic {
namespace {

template <class Event>
bool await(EventQueue<Event>& events, std::unique_lock<std::mutex>& lock) {
    while (events.empty()) {
        if (fcntl(events.fd(), F_GETFL) & O_NONBLOCK) {
            errno = EAGAIN;
            return false;
        }
        pollfd readable{events.fd(), POLLIN, 0};
        lock.unlock();
        poll(&readable, 1, -1);
        lock.lock();
    }
    return true;
}

unsigned& unacknowledged(const ibv_async_event& event) {
    if (event.event_type == IBV_EVENT_CQ_ERR)
        return static_cast<CompletionQueue*>(event.element.cq)->unacknowledged_async;
    return static_cast<QueuePair*>(event.element.qp)->unacknowledged_async;
}

void acknowledge(unsigned& outstanding, unsigned count) {
    if (count > outstanding) violate("acknowledged more events than were taken");
    outstanding -= std::min(count, outstanding);
}

}  // namespace

void raise_async(ibv_context* context, const ibv_async_event& event) {
    static_cast<Context*>(context)->events.push(event);
}

void discard_async(ibv_context* context, const void* object) {
    static_cast<Context*>(context)->events.discard_if([&](const ibv_async_event& event) {
        return event.event_type == IBV_EVENT_CQ_ERR ? event.element.cq == object : event.element.qp == object;
    });
}

void complete(ibv_cq* queue, const Completion& completion) {
    auto& cq = *static_cast<CompletionQueue*>(queue);
    if (cq.overrun) return;
    if (std::ssize(cq.entries) == cq.cqe) {
        violate("CQ overrun");
        cq.overrun = true;
        return raise_async(cq.context, {{.cq = queue}, IBV_EVENT_CQ_ERR});
    }
    cq.entries.push_back(completion);
    if (!cq.armed) return;
    cq.armed = false;
    ++world.statistics.events;
    static_cast<Channel*>(cq.channel)->events.push(queue);
}

}  // namespace strict_nic

using namespace strict_nic;

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
    const std::lock_guard lock(mutex);
    Channel& channel = world.channels.emplace_back();
    channel.context = context;
    channel.fd = channel.events.fd();
    return &channel;
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
    const std::lock_guard lock(mutex);
    if (any_refers_to(world.completion_queues, &CompletionQueue::channel, channel))
        return refuse(EBUSY, "destroyed a channel that a CQ uses");
    return release(world.channels, static_cast<Channel*>(channel));
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
    const std::lock_guard lock(mutex);
    if (cqe < 1 || static_cast<unsigned>(cqe) > nic_of(context).spec.max_cqe)
        return refuse_creation("CQ size is not between 1 and max_cqe");
    if (comp_vector != 0) return refuse_creation("completion vector does not exist");
    if (channel && channel->context != context) return refuse_creation("channel is from another context");
    CompletionQueue& cq = world.completion_queues.emplace_back();
    cq.context = context;
    cq.channel = channel;
    cq.cq_context = cq_context;
    cq.cqe = cqe;
    return &cq;
}

int ibv_destroy_cq(ibv_cq* handle) {
    const std::lock_guard lock(mutex);
    auto* cq = static_cast<CompletionQueue*>(handle);
    if (any_refers_to(world.queue_pairs, &QueuePair::send_cq, handle) ||
        any_refers_to(world.queue_pairs, &QueuePair::recv_cq, handle))
        return refuse(EBUSY, "destroyed a CQ with a QP attached");
    if (cq->unacknowledged || cq->unacknowledged_async)
        return refuse(EBUSY, "destroyed a CQ with unacknowledged events, which blocks for ever");
    if (auto* channel = static_cast<Channel*>(cq->channel))
        channel->events.discard_if([&](const ibv_cq* source) { return source == handle; });
    discard_async(cq->context, handle);
    return release(world.completion_queues, cq);
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
    std::unique_lock lock(mutex);
    auto& events = static_cast<Channel*>(channel)->events;
    if (!await(events, lock)) return -1;
    *cq = events.pop();
    *cq_context = (*cq)->cq_context;
    ++static_cast<CompletionQueue*>(*cq)->unacknowledged;
    return 0;
}

void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) {
    const std::lock_guard lock(mutex);
    acknowledge(static_cast<CompletionQueue*>(cq)->unacknowledged, nevents);
}

int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
    std::unique_lock lock(mutex);
    auto& events = static_cast<Context*>(context)->events;
    if (!await(events, lock)) return -1;
    *event = events.pop();
    ++unacknowledged(*event);
    return 0;
}

void ibv_ack_async_event(ibv_async_event* event) {
    const std::lock_guard lock(mutex);
    acknowledge(unacknowledged(*event), 1);
}

const char* ibv_wc_status_str(ibv_wc_status status) {
    switch (status) {
        case IBV_WC_SUCCESS: return "success";
        case IBV_WC_LOC_LEN_ERR: return "local length error";
        case IBV_WC_LOC_PROT_ERR: return "local protection error";
        case IBV_WC_WR_FLUSH_ERR: return "flushed";
        case IBV_WC_REM_INV_REQ_ERR: return "remote invalid request";
        case IBV_WC_REM_ACCESS_ERR: return "remote access error";
        case IBV_WC_REM_OP_ERR: return "remote operation error";
        case IBV_WC_RETRY_EXC_ERR: return "retry exceeded";
        case IBV_WC_RNR_RETRY_EXC_ERR: return "RNR retry exceeded";
        default: return "unknown";
    }
}

const char* ibv_event_type_str(ibv_event_type event) {
    switch (event) {
        case IBV_EVENT_CQ_ERR: return "CQ error";
        case IBV_EVENT_QP_REQ_ERR: return "QP invalid request";
        case IBV_EVENT_QP_ACCESS_ERR: return "QP access error";
        default: return "unknown";
    }
}

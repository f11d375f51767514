#include "verbs/completion_queue.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>

namespace wiregap::verbs {

CompletionQueue::CompletionQueue(const Device& device, std::size_t entries, Completion mode) {
    ibv_context* context = device.context();
    if (mode == Completion::event)
        channel_ = own(ibv_create_comp_channel(context), "ibv_create_comp_channel", context);
    const int size = static_cast<int>(std::max<std::size_t>(entries, 1));
    queue_ = own(ibv_create_cq(context, size, nullptr, channel_.get(), 0), "ibv_create_cq", context);
}

void CompletionQueue::sleep() {
    if (!std::exchange(armed_, true)) {
        check(ibv_req_notify_cq(queue_.get(), 0), "ibv_req_notify_cq", queue_->context);
        return;
    }
    pollfd awaited{channel_->fd, POLLIN, 0};
    if (::poll(&awaited, 1, sleep_milliseconds) <= 0) return;
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    if (ibv_get_cq_event(channel_.get(), &queue, &unused) != 0)
        fail("ibv_get_cq_event", queue_->context, errno);
    ibv_ack_cq_events(queue, 1);  // an unacknowledged event would block ibv_destroy_cq for ever
    armed_ = false;
}

void CompletionQueue::report_failure(std::span<const ibv_wc> completions) const {
    // Report the real failure, not the flush errors that follow it.
    const ibv_wc& cause = *std::ranges::max_element(completions, {}, [](const ibv_wc& completion) {
        return completion.status == IBV_WC_SUCCESS ? 0 : completion.status == IBV_WC_WR_FLUSH_ERR ? 1 : 2;
    });
    const char* hint =
        cause.status == IBV_WC_RETRY_EXC_ERR
            ? "; the peer's port does not answer: check the link, the route, --device, --gid-index and --mtu"
            : "";
    throw RunError(fmt::format("a request on {} failed: {} (status {}, vendor error {:#x}){}",
                               ibv_get_device_name(queue_->context->device), ibv_wc_status_str(cause.status),
                               static_cast<int>(cause.status), cause.vendor_err, hint));
}

}  // namespace wiregap::verbs

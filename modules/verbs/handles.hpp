#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string_view>

#include "base/errors.hpp"

namespace wiregap::verbs {

struct Release {
    void operator()(ibv_device** list) const { ibv_free_device_list(list); }
    void operator()(ibv_context* context) const { ibv_close_device(context); }
    void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
    void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
    void operator()(ibv_comp_channel* channel) const { ibv_destroy_comp_channel(channel); }
    void operator()(ibv_cq* queue) const { ibv_destroy_cq(queue); }
    void operator()(ibv_qp* pair) const { ibv_destroy_qp(pair); }
};

template <class T>
using Owned = std::unique_ptr<T, Release>;

// Adds the locked-memory limit where that may be the cause.
[[noreturn]] void fail(std::string_view call, ibv_context* context, int code);

// For calls that return null and set errno.
template <class T>
Owned<T> own(T* handle, std::string_view call, ibv_context* context) {
    if (handle == nullptr) fail(call, context, errno);
    return Owned<T>(handle);
}

// For calls that return the error's number itself.
inline void check(int code, std::string_view call, ibv_context* context) {
    if (code != 0) fail(call, context, code);
}

}  // namespace wiregap::verbs

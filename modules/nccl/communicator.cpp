#include "nccl/communicator.hpp"

#include <fmt/core.h>

#include "nccl/log.hpp"

namespace wiregap::nccl {
namespace {

Communicator* only = nullptr;  // never destroyed: the driver has gone by then

}  // namespace

void require(ncclResult_t code, const char* call) {
    if (code == ncclSuccess) return;
    Log::of_process().take();  // so that the user's copy is whole
    const std::string_view last = ncclGetLastError(nullptr);
    const std::string_view kind = ncclGetErrorString(code);
    // The rest advises on NCCL_DEBUG, for what the last error says.
    const std::string_view brief = last.empty() ? kind : kind.substr(0, kind.find(" (run with"));
    throw RunError(fmt::format("{}: {}{}{}", call, brief, last.empty() ? "" : ": ", last));
}

Communicator::Communicator(const Endpoint& endpoint, const CollectiveSpec& spec)
    : gpu_(*spec.gpu),
      rank_(endpoint.rank),
      ranks_(spec.plan.ranks()),
      steering_(steering_for(endpoint, spec.plan)),
      route_(steer(steering_)),
      token_(gpu_.allocate(sizeof(std::int32_t), Allocation::plain)) {
    Log::of_process();
    if (rank_ != 0) return;
    gpu_.enter();
    ncclUniqueId id;
    require(ncclGetUniqueId(&id), "ncclGetUniqueId");
    address_.assign(id.internal, sizeof id.internal);
}

Communicator& Communicator::of(const Endpoint& endpoint, const CollectiveSpec& spec) {
    if (spec.gpu == nullptr) throw RunError("NCCL works only on GPU memory; give --memory cuda");
    if (only == nullptr) only = new Communicator(endpoint, spec);
    if (&only->gpu_ != spec.gpu || only->ranks_ != spec.plan.ranks() ||
        only->steering_ != steering_for(endpoint, spec.plan))
        throw RunError("NCCL starts once in a process, and cannot change its ranks, GPU or path");
    return *only;
}

void Communicator::join(const std::string& address, Heartbeat& heartbeat) {
    gpu_.enter();
    if (handle_ != nullptr) return;
    if (std::exchange(has_joined_, true)) throw RunError("NCCL cannot go on after an earlier failure");
    ncclUniqueId id{};
    address.copy(id.internal, sizeof id.internal);
    ncclComm_t made = nullptr;
    heartbeat.enter("ncclCommInitRank");
    require(ncclCommInitRank(&made, static_cast<int>(ranks_), id, static_cast<int>(rank_)),
            "ncclCommInitRank");
    handle_ = made;
}

void Communicator::abort() {
    if (handle_ != nullptr) ncclCommAbort(std::exchange(handle_, nullptr));
}

void Communicator::leave(Heartbeat& heartbeat) {
    if (only == nullptr || only->handle_ == nullptr) return;
    only->gpu_.enter();
    heartbeat.enter("ncclCommDestroy");
    require(ncclCommDestroy(std::exchange(only->handle_, nullptr)), "ncclCommDestroy");
    Log::of_process().take();
}

}  // namespace wiregap::nccl

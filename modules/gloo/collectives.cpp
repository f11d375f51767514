// All-reduce and barrier are Gloo's classes, which its benchmark times. The others are its newer functions,
// which only its tcp transport can carry.

#include "model/collectives.hpp"

#include <gloo/allgather.h>
#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/alltoall.h>
#include <gloo/barrier_all_to_all.h>
#include <gloo/broadcast.h>
#include <gloo/gather.h>
#include <gloo/reduce.h>
#include <gloo/scatter.h>

#include "mesh.hpp"

namespace wiregap::with_gloo {
namespace {

using Context = std::shared_ptr<gloo::Context>;

struct Call {
    const char* name;
    std::function<void()> run;
};

template <class Class, class... Arguments>
Call call_class(const char* name, Arguments... arguments) {
    return {name, [algorithm = std::make_shared<Class>(arguments...)] { algorithm->run(); }};
}

template <class Options>
Call call_function(const char* name, void (*function)(Options&), const Context& context, const auto& fill) {
    const auto options = std::make_shared<Options>(context);
    fill(*options);
    return {name, [=] { function(*options); }};
}

template <class T>
Call reduction_of(const Context& context, const CollectiveSpec& spec) {
    const Plan& plan = spec.plan;
    const auto op = static_cast<std::size_t>(plan.reduction);
    T* output = reinterpret_cast<T*>(spec.output);
    if (plan.workload == Workload::reduce)
        return call_function("gloo::reduce", gloo::reduce, context, [&](gloo::ReduceOptions& options) {
            using Function = void (*)(void*, const void*, const void*, std::size_t);
            options.setInput(reinterpret_cast<T*>(spec.input), count_of(plan));
            options.setOutput(output, count_of(plan));
            options.setRoot(static_cast<int>(plan.root));
            options.setReduceFunction(
                std::array<Function, 4>{gloo::sum<T>, gloo::min<T>, gloo::max<T>, gloo::product<T>}.at(op));
        });

    using Functions = gloo::ReductionFunction<T>;
    const Functions* function =
        std::array{Functions::sum, Functions::min, Functions::max, Functions::product}.at(op);
    const std::vector<T*> buffers{output};
    const auto count = static_cast<int>(count_of(plan));
    if (plan.algorithm == Algorithm::naive_ring)
        return call_class<gloo::AllreduceRing<T>>("gloo::AllreduceRing", context, buffers, count, function);
    if (plan.algorithm == Algorithm::ring)
        return call_class<gloo::AllreduceRingChunked<T>>("gloo::AllreduceRingChunked", context, buffers,
                                                         count, function);
    return call_class<gloo::AllreduceHalvingDoubling<T>>("gloo::AllreduceHalvingDoubling", context, buffers,
                                                         count, function);
}

Call reduction(const Context& context, const CollectiveSpec& spec) {
    switch (spec.plan.element) {
        case Element::f32: return reduction_of<float>(context, spec);
        case Element::f64: return reduction_of<double>(context, spec);
        case Element::f16: return reduction_of<gloo::float16>(context, spec);
        case Element::i32: return reduction_of<std::int32_t>(context, spec);
        case Element::i64: return reduction_of<std::int64_t>(context, spec);
        default: return reduction_of<std::uint8_t>(context, spec);
    }
}

Call call_of(const Context& context, const CollectiveSpec& spec) {
    const Plan& plan = spec.plan;
    const std::size_t size = plan.size.count;
    const std::size_t block = block_of(plan).count;
    const auto root = static_cast<int>(plan.root);
    const auto both = [&](std::size_t input_size) {
        return [&, input_size](auto& options) {
            options.setInput(spec.input, input_size);
            options.setOutput(spec.output, size);
        };
    };
    switch (plan.workload) {
        case Workload::allgather:
            return call_function("gloo::allgather", gloo::allgather, context, both(block));
        case Workload::alltoall: return call_function("gloo::alltoall", gloo::alltoall, context, both(size));
        case Workload::broadcast:
            return call_function("gloo::broadcast", gloo::broadcast, context, [&](auto& options) {
                options.setOutput(spec.output, size);
                options.setRoot(root);
            });
        case Workload::gather:
            return call_function("gloo::gather", gloo::gather, context, [&](auto& options) {
                both(block)(options);
                options.setRoot(root);
            });
        case Workload::scatter:
            return call_function("gloo::scatter", gloo::scatter, context, [&](auto& options) {
                std::vector<std::byte*> blocks;
                for (std::size_t at = 0; at < size; at += block) blocks.push_back(spec.input + at);
                options.setInputs(blocks, block);
                options.setOutput(spec.output, block);
                options.setRoot(root);
            });
        case Workload::barrier: return call_class<gloo::BarrierAllToAll>("gloo::BarrierAllToAll", context);
        default: return reduction(context, spec);
    }
}

std::set<unsigned> all_but(unsigned rank, unsigned ranks) {
    std::set<unsigned> peers;
    for (unsigned peer = 0; peer < ranks; ++peer)
        if (peer != rank) peers.insert(peer);
    return peers;
}

class GlooCollective final : public OverMesh<Collective> {
public:
    GlooCollective(const Endpoint& endpoint, const CollectiveSpec& spec)
        : OverMesh(endpoint, spec.plan, all_but(endpoint.rank, spec.plan.ranks())), spec_(spec) {}

    void line_up(Waiter& /*waiter*/, Heartbeat& heartbeat) override {
        heartbeat.enter("Gloo's setting up");
        if (!call_.run) call_ = call_of(mesh(), spec_);
        mesh()->flush();
        heartbeat.enter(call_.name);
    }
    void run(Waiter& /*waiter*/) override { call_.run(); }
    std::optional<Route> route() const override { return Route{call_.name, {}}; }

private:
    CollectiveSpec spec_;
    Call call_{};
};

}  // namespace

std::unique_ptr<Collective> open_collective(const Endpoint& endpoint, const CollectiveSpec& spec) {
    return std::make_unique<GlooCollective>(endpoint, spec);
}

}  // namespace wiregap::with_gloo

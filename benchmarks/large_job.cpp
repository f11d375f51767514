// What rank 0 spends on `bench alltoall` with 64 to 1,024 ranks, 8 to a host. Its planning, its control
// connections and its analysis are the real ones. The other ranks are threads of a second process, which give
// addresses as long as those of verbs and move no data.

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "experiment/experiments.hpp"
#include "job/control/listener.hpp"
#include "job/coordinator.hpp"
#include "job/dispatch.hpp"
#include "support/clusters.hpp"
#include "support/requests.hpp"

namespace wiregap {
namespace {

// That of verbs, for a QP in each direction, on a port with two GIDs.
constexpr std::size_t address_bytes = 200;

Answer answer_of(unsigned rank, unsigned world, const Order& order) {
    Answer answer{.end = Seconds{0.01}};
    if (order.kind == OrderKind::run) {
        answer.operation_times = {answer.end};
        answer.entries = {Seconds{}};
    }
    if (order.kind == OrderKind::connect && order.addresses.at(0).size() != world - 1)
        throw RunError("a rank did not get the address of each of its peers");
    if (order.kind != OrderKind::open) return answer;
    Addresses& addresses = answer.addresses.emplace_back();
    for (unsigned peer = 0; peer < world; ++peer)
        if (peer != rank) addresses[peer].resize(address_bytes);
    return answer;
}

void join(const Membership& self, auto work) {
    Heartbeat heartbeat;
    const auto fail = [](const Failure& failure) {
        std::fputs((failure.message + '\n').c_str(), stderr);
        std::_Exit(1);
    };
    Group group(self, {}, Seconds{120}, heartbeat, fail, {});
    work(group, [&](const Order& order) { return answer_of(self.rank, self.world, order); });
    group.finish();
}

void coordinate(unsigned world, Group& group, const Execute& own) {
    std::vector<unsigned> all(world);
    std::iota(all.begin(), all.end(), 0U);
    const auto show = [&](const char* what) {
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        fmt::print("{:5} ranks: {:5.2f} s of CPU and {:4} MB at most {}\n", world,
                   static_cast<double>(std::clock()) / CLOCKS_PER_SEC, usage.ru_maxrss * 1024 / 1000000,
                   what);
    };
    const Ask ask = [&](const OrderFor& order_for) {
        bool connects = false;
        auto answers = give_orders(group, own, all, [&](unsigned rank) {
            Order order = order_for(rank);
            connects = order.kind == OrderKind::connect;
            return order;
        });
        if (connects) show("until all are connected");
        return answers;
    };
    Record record;
    record.cluster = roce_cluster(world / 8, 8, 8);
    Coordinator coordinator(ask, record.cluster, Clock::now());
    bench(job_of("bench alltoall -s 64M -n 1 --warmup 0").request, coordinator, record, {});
    show("until the result is judged");
}

// Each size has processes of its own, since a peak of memory cannot be reset.
template <class Work>
pid_t in_a_process(Work work) {
    if (const pid_t child = or_throw(fork(), "fork"); child != 0) return child;
    work();
    std::fflush(stdout);
    std::_Exit(0);
}

bool measure(unsigned world) {
    Listener listener("127.0.0.1", 0);
    Membership self{
        .world = world, .host = "127.0.0.1", .port = listener.port, .token = {random_token(), "a token"}};
    const pid_t root = in_a_process([&] {
        self.listeners = listener.release();
        join(self, std::bind_front(coordinate, world));
    });
    const pid_t others = in_a_process([&] {
        std::vector<std::jthread> ranks;
        for (self.rank = 1; self.rank < world; ++self.rank)
            ranks.emplace_back([self] { join(self, take_orders); });
    });
    int status = 0;
    waitpid(others, nullptr, 0);
    return waitpid(root, &status, 0) == root && status == 0;
}

}  // namespace
}  // namespace wiregap

int main() try {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    for (unsigned world = 64; world <= 1024; world *= 2)
        if (!wiregap::measure(world)) return 1;
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
}

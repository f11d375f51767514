// The ranks of one host, with a pipe in shared memory from each to each. A rank that needs a reduction's
// result receives every input.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <nccl.h>
#include <netinet/in.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <set>
#include <utility>
#include <vector>

#include "stand_in.hpp"

using namespace fake;

namespace {

constexpr std::size_t most_ranks = 16;

struct Pipe {
    std::atomic<std::size_t> written, read;
    std::array<std::byte, 1 << 20> bytes;
};

struct Shared {
    std::array<std::atomic<int>, most_ranks> gpus;  // plus one, once the rank has joined
    std::array<std::array<Pipe, most_ranks>, most_ranks> pipes;
};

}  // namespace

struct ncclComm {
    Shared* shared;
    std::size_t rank, ranks;
    int gpu;
    std::set<std::size_t> connected{};
    unsigned running = 0;
    bool is_aborted = false;
    ncclResult_t state = ncclSuccess;
};

namespace {

std::string last_error;

// As in NCCL, the variables are read at the first line, and again only after ncclResetDebugInit.
std::FILE* log_file = nullptr;
std::string subsystems;

void say(const char* subsystem, const std::string& words) {
    if (log_file == nullptr) {
        log_file = is_set("NCCL_DEBUG_FILE") ? std::fopen(setting("NCCL_DEBUG_FILE").c_str(), "we") : stdout;
        subsystems = setting("NCCL_DEBUG") == "INFO" ? setting("NCCL_DEBUG_SUBSYS", "INIT") : "";
    }
    if (subsystems.starts_with('^') == (subsystems.find(subsystem) != std::string::npos)) return;
    std::fprintf(log_file, "host:%d:%d [%d] NCCL INFO %s\n", getpid(), gettid(), current_gpu(),
                 words.c_str());
    std::fflush(log_file);
}

// NCCL's bootstrap listens on the first interface that NCCL_SOCKET_IFNAME names, or else on the first that is
// not loopback. Nothing connects to this one.
void listen_as_the_bootstrap_does() {
    const std::string wanted = setting("NCCL_SOCKET_IFNAME");
    ifaddrs* all = nullptr;
    getifaddrs(&all);
    for (const ifaddrs* entry = all; entry != nullptr; entry = entry->ifa_next) {
        const std::string name = entry->ifa_name;
        if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
            (wanted.empty() ? name == "lo" : wanted != '=' + name && !name.starts_with(wanted)))
            continue;
        const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(listener, entry->ifa_addr, sizeof(sockaddr_in)) == 0) listen(listener, 1);
        break;
    }
    freeifaddrs(all);
}

std::string via() {
    if (setting("NCCL_P2P_DISABLE") != "1" && are_peers(0, 1)) return setting("FAKE_NCCL_VIA", "P2P/CUMEM");
    return setting("FAKE_NCCL_VIA",
                   setting("NCCL_SHM_DISABLE") != "1" ? "SHM/direct/direct" : "NET/Socket/0");
}

template <class T, class Wide = T>
void combine(ncclRedOp_t op, std::vector<std::byte>& all, const std::vector<std::byte>& more) {
    for (std::size_t at = 0; at < all.size(); at += sizeof(T)) {
        T& result = reinterpret_cast<T&>(all[at]);
        const auto a = static_cast<Wide>(result), b = static_cast<Wide>(reinterpret_cast<const T&>(more[at]));
        result = static_cast<T>(op == ncclSum    ? a + b
                                : op == ncclProd ? a * b
                                : op == ncclMin  ? std::min(a, b)
                                                 : std::max(a, b));
    }
}

struct Type {
    std::size_t width;
    decltype(&combine<float>) reduce;
};

Type type_of(ncclDataType_t type) {
    switch (type) {
        case ncclUint8: return {1, combine<std::uint8_t, unsigned>};
        case ncclInt32: return {4, combine<std::int32_t, std::int64_t>};
        case ncclInt64: return {8, combine<std::int64_t, double>};
        case ncclFloat16: return {2, combine<__half, float>};
        case ncclBfloat16: return {2, combine<__nv_bfloat16, float>};
        case ncclFloat32: return {4, combine<float>};
        case ncclFloat64: return {8, combine<double>};
        default: throw Failure{ncclInvalidArgument, "there is no such type here"};
    }
}

struct Message {
    std::size_t peer;
    const std::byte* place;  // null for an input to the reduction
    std::size_t size, moved = 0;
    std::vector<std::byte> input{};
};

// One call, or one group of them.
struct Operation {
    ncclComm_t all = nullptr;
    cudaStream_t stream = nullptr;
    std::vector<Message> sends{}, receives{};
    void* result = nullptr;
    Type type{};
    ncclRedOp_t op = ncclSum;

    // Whether all of it has gone through.
    bool move(Message& message, bool is_sent) const {
        Pipe& pipe = is_sent ? all->shared->pipes.at(all->rank).at(message.peer)
                             : all->shared->pipes.at(message.peer).at(all->rank);
        if (message.place == nullptr) message.input.resize(message.size);
        std::byte* own =
            message.moved + (message.place != nullptr ? for_kernel(message.place, message.size, all->gpu)
                                                      : message.input.data());
        std::atomic<std::size_t>& count = is_sent ? pipe.written : pipe.read;
        const std::size_t at = count % pipe.bytes.size(), held = pipe.written - pipe.read;
        const std::size_t size = std::min({message.size - message.moved, pipe.bytes.size() - at,
                                           is_sent ? pipe.bytes.size() - held : held});
        std::memmove(is_sent ? &pipe.bytes[at] : own, is_sent ? own : &pipe.bytes[at], size);
        count += size;
        return (message.moved += size) == message.size;
    }

    bool move_all(std::vector<Message>& messages, bool are_sent) const {
        std::set<std::size_t> busy;
        for (Message& message : messages)
            if (!busy.contains(message.peer) && !move(message, are_sent)) busy.insert(message.peer);
        return busy.empty();
    }

    bool operator()() {
        if (is_set("FAKE_NCCL_FAIL")) {
            last_error = "the peer has closed the connection";
            all->state = ncclRemoteError;
        }
        if (all->is_aborted || all->state != ncclSuccess) return all->is_aborted;
        const bool has_sent = move_all(sends, true);
        if (!move_all(receives, false) || !has_sent) return false;
        if (result != nullptr) {
            std::vector<std::byte>& sum = receives[0].input;
            for (std::size_t rank = 1; rank < all->ranks; ++rank) type.reduce(op, sum, receives[rank].input);
            std::ranges::copy(sum, for_kernel(result, sum.size(), all->gpu));
        }
        --all->running;
        return true;
    }
};

thread_local unsigned open_groups = 0;
thread_local Operation group;

void launch(Operation operation) {
    ncclComm& all = *operation.all;
    expect(!all.is_aborted && gpu_of(operation.stream) == all.gpu, ncclInvalidUsage,
           "the communicator is live, and on the stream's GPU");
    for (const Message& message : operation.sends)
        if (message.peer != all.rank && all.connected.insert(message.peer).second)
            say("INIT", "Channel 00/0 : " + std::to_string(all.rank) + "[0] -> " +
                            std::to_string(message.peer) + "[1] via " + via());
    ++all.running;
    cudaStream_t stream = operation.stream;
    enqueue(stream, std::move(operation));
}

const std::byte* bytes(const void* start, std::size_t offset = 0) {
    return static_cast<const std::byte*>(start) + offset;
}

// Two buffers overlap only in the way that NCCL calls in place.
void expect_apart(const void* block, std::size_t size, const void* whole, std::size_t blocks,
                  std::size_t own) {
    expect(block == bytes(whole, own * size) || bytes(block, size) <= whole ||
               block >= bytes(whole, blocks * size),
           ncclInvalidArgument, "the buffers overlap, but not in place");
}

// `add` is given the operation, the size of one block, and each rank in turn.
ncclResult_t collective(const char* name, ncclComm_t all, cudaStream_t stream, std::size_t count,
                        ncclDataType_t type, ncclRedOp_t op, auto add) {
    return answer<ncclResult_t>(
        [&] {
            Operation operation{.all = all, .stream = stream, .type = type_of(type), .op = op};
            const std::size_t size = count * operation.type.width;
            for (std::size_t peer = 0; peer < all->ranks; ++peer) add(operation, size, peer);
            if (all->rank == 0 && all->ranks > 1)
                say("TUNING", name + (": " + std::to_string(size)) + " Bytes -> Algo " +
                                  (size > 4 ? "RING" : "TREE") + " proto SIMPLE channel{Lo..Hi}={0..1}");
            launch(std::move(operation));
        },
        name);
}

ncclResult_t add_to_group(std::vector<Message> Operation::*list, const void* place, std::size_t count,
                          ncclDataType_t type, int peer, ncclComm_t all, cudaStream_t stream) {
    return answer<ncclResult_t>([&] {
        expect(open_groups != 0, ncclInvalidUsage, "sends and receives that progress together need a group");
        expect(static_cast<std::size_t>(peer) < all->ranks, ncclInvalidArgument, "there is no such rank");
        group.all = all;
        group.stream = stream;
        (group.*list).push_back({static_cast<std::size_t>(peer), bytes(place), count * type_of(type).width});
    });
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t code) {
    return code == ncclRemoteError ? "remote process exited or there was a network error"
                                   : "invalid usage (run with NCCL_DEBUG=WARN for details)";
}
const char* ncclGetLastError(ncclComm_t /*all*/) { return last_error.c_str(); }

extern "C" void ncclResetDebugInit() {
    if (log_file != nullptr && log_file != stdout) std::fclose(log_file);
    log_file = nullptr;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
    const int file = memfd_create("nccl", MFD_CLOEXEC);
    if (file < 0) last_error = "Call to socket failed: " + std::generic_category().message(errno);
    std::snprintf(id->internal, sizeof id->internal, "/proc/%d/fd/%d", getpid(), file);
    return ftruncate(file, sizeof(Shared)) == 0 ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int ranks, ncclUniqueId id, int rank) {
    return answer<ncclResult_t>([&] {
        void* shared = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                            open(id.internal, O_RDWR | O_CLOEXEC), 0);
        expect(shared != MAP_FAILED && rank < ranks, ncclInvalidArgument, "the id is from ncclGetUniqueId");
        ncclComm all{static_cast<Shared*>(shared), static_cast<std::size_t>(rank),
                     static_cast<std::size_t>(ranks), current_gpu()};
        all.shared->gpus.at(all.rank) = all.gpu + 1;
        for (std::size_t peer = 0; peer < all.ranks; ++peer) {
            while (all.shared->gpus.at(peer) == 0) usleep(100);
            expect(peer == all.rank || all.shared->gpus[peer] != all.gpu + 1, ncclInvalidUsage,
                   "duplicate GPU");
        }
        say("INIT", "NCCL version " + std::to_string(NCCL_MAJOR) + '.' + std::to_string(NCCL_MINOR) + '.' +
                        std::to_string(NCCL_PATCH));
        say("INIT", via().starts_with("NET/IB") ? "Using network IB" : "Using network Socket");
        say("INIT", "comm 0x1 rank " + std::to_string(rank) + " nRanks " + std::to_string(ranks) +
                        " nNodes 1 localRanks " + std::to_string(ranks));
        listen_as_the_bootstrap_does();
        *made = new ncclComm(all);
    });
}

ncclResult_t ncclCommAbort(ncclComm_t all) {
    return answer<ncclResult_t>([&] { all->is_aborted = true; });
}

ncclResult_t ncclCommDestroy(ncclComm_t all) {
    return answer<ncclResult_t>([&] {
        expect(!all->is_aborted && all->running == 0, ncclInvalidUsage, "its operations must have ended");
        all->is_aborted = true;
    });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t all, ncclResult_t* state) {
    return answer<ncclResult_t>([&] {
        expect(all != nullptr && !all->is_aborted, ncclInvalidArgument, "the communicator is not live");
        *state = all->state;
    });
}

ncclResult_t ncclAllReduce(const void* in, void* out, std::size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t all, cudaStream_t stream) {
    return collective("AllReduce", all, stream, count, type, op,
                      [&](Operation& it, std::size_t size, std::size_t peer) {
                          expect_apart(in, size, it.result = out, 1, 0);
                          it.sends.push_back({peer, bytes(in), size});
                          it.receives.push_back({peer, nullptr, size});
                      });
}

ncclResult_t ncclReduce(const void* in, void* out, std::size_t count, ncclDataType_t type, ncclRedOp_t op,
                        int root, ncclComm_t all, cudaStream_t stream) {
    return collective("Reduce", all, stream, count, type, op,
                      [&](Operation& it, std::size_t size, std::size_t peer) {
                          if (peer == static_cast<std::size_t>(root))
                              it.sends.push_back({peer, bytes(in), size});
                          if (all->rank != static_cast<std::size_t>(root)) return;
                          expect_apart(in, size, it.result = out, 1, 0);
                          it.receives.push_back({peer, nullptr, size});
                      });
}

ncclResult_t ncclReduceScatter(const void* in, void* out, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t all, cudaStream_t stream) {
    return collective("ReduceScatter", all, stream, count, type, op,
                      [&](Operation& it, std::size_t size, std::size_t peer) {
                          expect_apart(it.result = out, size, in, all->ranks, all->rank);
                          it.sends.push_back({peer, bytes(in, peer * size), size});
                          it.receives.push_back({peer, nullptr, size});
                      });
}

ncclResult_t ncclAllGather(const void* in, void* out, std::size_t count, ncclDataType_t type, ncclComm_t all,
                           cudaStream_t stream) {
    return collective("AllGather", all, stream, count, type, ncclSum,
                      [&](Operation& it, std::size_t size, std::size_t peer) {
                          expect_apart(in, size, out, all->ranks, all->rank);
                          it.sends.push_back({peer, bytes(in), size});
                          it.receives.push_back({peer, bytes(out, peer * size), size});
                      });
}

ncclResult_t ncclBroadcast(const void* in, void* out, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t all, cudaStream_t stream) {
    return collective("Broadcast", all, stream, count, type, ncclSum,
                      [&](Operation& it, std::size_t size, std::size_t peer) {
                          if (peer == static_cast<std::size_t>(root))
                              it.receives.push_back({peer, bytes(out), size});
                          if (all->rank != static_cast<std::size_t>(root)) return;
                          expect_apart(in, size, out, 1, 0);
                          it.sends.push_back({peer, bytes(in), size});
                      });
}

ncclResult_t ncclSend(const void* in, std::size_t count, ncclDataType_t type, int peer, ncclComm_t all,
                      cudaStream_t stream) {
    return add_to_group(&Operation::sends, in, count, type, peer, all, stream);
}

ncclResult_t ncclRecv(void* out, std::size_t count, ncclDataType_t type, int peer, ncclComm_t all,
                      cudaStream_t stream) {
    return add_to_group(&Operation::receives, out, count, type, peer, all, stream);
}

ncclResult_t ncclGroupStart() {
    ++open_groups;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
    return answer<ncclResult_t>([] {
        expect(open_groups != 0, ncclInvalidUsage, "no group is open");
        if (--open_groups == 0 && group.all != nullptr) launch(std::exchange(group, {}));
    });
}

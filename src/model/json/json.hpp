#pragma once

// JSON forms of the model's plain types. Heavy to compile: include it only where JSON is read or written.

#include <nlohmann/json.hpp>

#include "model/cluster.hpp"
#include "model/measurement.hpp"
#include "model/report.hpp"

namespace wiregap {
using Json = nlohmann::ordered_json;
}

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
    static void to_json(wiregap::Json& json, const std::optional<T>& value) {
        if (value) json = *value;
    }
    static void from_json(const wiregap::Json& json, std::optional<T>& value) {
        value = json.is_null() ? std::nullopt : std::optional(json.get<T>());
    }
};

// The library would cast a negative, fractional or huge number without a word.
template <class T>
requires std::same_as<T, unsigned> || std::same_as<T, std::uint64_t>
struct nlohmann::adl_serializer<T> {
    static void to_json(auto& json, T value) { nlohmann::to_json(json, value); }
    static void from_json(const auto& json, T& value) {
        const auto* whole = json.template get_ptr<const std::uint64_t*>();
        if (whole == nullptr || *whole > std::numeric_limits<T>::max())
            throw wiregap::UsageError("a count is not a whole number in its range");
        value = static_cast<T>(*whole);
    }
};

template <>
struct nlohmann::adl_serializer<wiregap::Seconds> {
    static void to_json(wiregap::Json& json, wiregap::Seconds time) { json = time.count(); }
    static void from_json(const wiregap::Json& json, wiregap::Seconds& time) {
        time = wiregap::Seconds{json.get<double>()};
    }
};

template <wiregap::Named E>
struct nlohmann::adl_serializer<E> {
    static void to_json(wiregap::Json& json, E value) { json = wiregap::name(value); }
    static void from_json(const wiregap::Json& json, E& value) {
        value = wiregap::parse_name<E>(json.get<std::string>());
    }
};

// A struct as an object of the named members. The library's own macro takes only unordered objects.
#define WIREGAP_KEY(member) key(#member, value.member);
#define WIREGAP_MEMBERS(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(WIREGAP_KEY, __VA_ARGS__))
#define WIREGAP_JSON(Type, ...) \
    WIREGAP_JSON_KEYS(inline, Type) { WIREGAP_MEMBERS(__VA_ARGS__) }

// The same for a struct whose keys are not all its members' names. The block after it lists them.
// NOLINTBEGIN(bugprone-macro-parentheses): `linkage` is a keyword
#define WIREGAP_JSON_KEYS(linkage, Type)                                                             \
    void keys_of(const Type* tag, auto& value, auto key);                                            \
    linkage void to_json(Json& json, const Type& value) { keys_of(&value, value, WriteKey{json}); }  \
    linkage void from_json(const Json& json, Type& value) { keys_of(&value, value, ReadKey{json}); } \
    void keys_of(const Type* /*tag*/, auto& value, auto key)
// NOLINTEND(bugprone-macro-parentheses)

namespace wiregap {

// A function that lists an object's keys is called with either, so that they are listed once.
struct WriteKey {
    Json& json;
    void operator()(const char* key, const auto& value) const { json[key] = value; }
};
// A key that an earlier version did not write leaves the default.
struct ReadKey {
    const Json& json;
    void operator()(const char* key, auto& value) const {
        if (json.get_ref<const Json::object_t&>().count(key) != 0) json.at(key).get_to(value);
    }
};

inline void to_json(Json& json, Bytes bytes) { json = bytes.count; }
inline void from_json(const Json& json, Bytes& bytes) { json.get_to(bytes.count); }
inline void to_json(Json& json, BitRate rate) { json = rate.bits_per_s; }
inline void from_json(const Json& json, BitRate& rate) { json.get_to(rate.bits_per_s); }
inline void to_json(Json& json, ByteRate rate) { json = rate.bytes_per_s; }
inline void from_json(const Json& json, ByteRate& rate) { json.get_to(rate.bytes_per_s); }

WIREGAP_JSON(Interval, low, high)
WIREGAP_JSON(Edge, from, to)
WIREGAP_JSON(Settings, depth, batch, qps, threads, completion, registration, mtu, inline_bytes,
             relaxed_ordering, traffic_class, service_level, qp_timeout, notify, huge_pages, pin)
WIREGAP_JSON(Load, concurrency, vary, alternate, shared_qp)
WIREGAP_JSON(Route, summary, lanes, emulated, strays)
WIREGAP_JSON(GpuMemory, numbers, allocation, path, staged_in_node)
WIREGAP_JSON(Copy, kind, host, peer)
WIREGAP_JSON(Disk, engine, access, direct)
WIREGAP_JSON(Moe, phase, mode, type, tokens, hidden, experts, topk, groups, skew)
WIREGAP_JSON(Plan, workload, transport, devices, size, settings, pairs, span, blocks, layout, load, seed,
             algorithm, element, reduction, root, in_place, library, nodes, chunk, max_message, gpu, copy,
             disk, steers, moe, more_rails, groups, variables)
WIREGAP_JSON(PortCounters, rank, device, growth)
WIREGAP_JSON(LinkDowns, rank, device, count)
WIREGAP_JSON(PcieLink, address, gigatransfers, width, max_gigatransfers, max_width)

WIREGAP_JSON(Gpu, name, nic, model, address, cpus, distances, nvlinks, peer_access, pcie, memory_rate,
             nvlink_rate, free_memory, all_nvlinks, nvlinks_to, nvlinks_to_switches, nvlinks_down,
             nvlink_domain, multicast, throttles)
WIREGAP_JSON(Storage, path, file_system, device, size, alignment, is_in_memory, has_holes, pcie)
WIREGAP_JSON(Rank, host, node, device, cpus, permitted_cpus, lockable, gpus, gpu, storage, more_rails, pid)
WIREGAP_JSON(NcclHost, devices, used, gdr)
WIREGAP_JSON(NcclLog, net, gdr, ranks, nodes, local_ranks, via_net, via_p2p, via_shm, connected,
             nvlink_spans_nodes, versions, algorithms, hosts)

void to_json(Json& json, const Stall& stall);
void from_json(const Json& json, Stall& stall);
void to_json(Json& json, const Host& host);
void from_json(const Json& json, Host& host);
void to_json(Json& json, const Measurement& measurement);
void from_json(const Json& json, Measurement& measurement);

struct RecordComparison;
// These take the whole record's object.
void write_contrast(Json& record, const std::optional<RecordComparison>& contrast);
std::optional<RecordComparison> read_contrast(const Json& record);

}  // namespace wiregap

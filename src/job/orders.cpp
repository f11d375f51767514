#include "job/orders.hpp"

#include "backend/addresses.hpp"
#include "model/json/json.hpp"

namespace wiregap {

WIREGAP_JSON(Distribution, count, min, max, first_bucket, buckets)
WIREGAP_JSON(Order, kind, may_fail, timeout, plan_rank, transport, session, plan, group, operations, epoch,
             is_crowded, start, cpus, room, on_one_host, gpu, file_size)
WIREGAP_JSON(MemoryChoice, on_gpu, number)
WIREGAP_JSON(Timings, seconds, rates, batch_seconds, batch_rates)
WIREGAP_JSON(Answer, error, host, devices, variables, rank, heard, start, end, operation_times, entries,
             lining_up, version, timings, route, cpu_load, wrong_data, port_counters, own_counters, memory,
             gpus, why_no_gpu, made, paths, nccl, signs, took, off_core, frozen, pauses, link_downs)

namespace {

// The addresses follow the rest, since the library copies strings byte by byte, and on rank 0 of a large job
// they come to hundreds of megabytes.
std::string pack(const auto& value) {
    std::string fields;
    Json::to_msgpack(Json(value), fields);
    std::string message = join_parts({fields});
    for (const Addresses& of_a_thread : value.addresses) {
        message += std::to_string(of_a_thread.size()) + ':';
        for (const auto& [peer, address] : of_a_thread)
            message += std::to_string(peer) + ':' + join_parts({address});
    }
    return message;
}

// The library's reader recurses as deep as a message says.
struct Nesting {
    int depth = 0;

    bool start_object(std::size_t /*size*/) { return ++depth < 32; }
    bool start_array(std::size_t size) { return start_object(size); }
    bool end_object() { return --depth >= 0; }
    bool end_array() { return end_object(); }
    static bool null() { return true; }
    static bool boolean(bool /*value*/) { return true; }
    static bool number_integer(std::int64_t /*value*/) { return true; }
    static bool number_unsigned(std::uint64_t /*value*/) { return true; }
    static bool number_float(double /*value*/, const std::string& /*word*/) { return true; }
    static bool string(std::string& /*value*/) { return true; }
    static bool key(std::string& /*value*/) { return true; }
    static bool binary(Json::binary_t& /*value*/) { return false; }
    static bool parse_error(std::size_t /*at*/, const std::string& /*word*/,
                            const Json::exception& /*error*/) {
        return false;
    }
};

template <class T>
T unpack(std::string_view message) try {
    const std::string_view fields = take_part(message);
    if (Nesting nesting; !Json::sax_parse(fields, &nesting, Json::input_format_t::msgpack))
        throw RunError("a control message is damaged");
    T value = Json::from_msgpack(fields).get<T>();
    while (!message.empty()) {
        Addresses& of_a_thread = value.addresses.emplace_back();
        for (std::size_t left = take_number(message); left > 0; --left) {
            const auto peer = static_cast<unsigned>(take_number(message));
            of_a_thread.emplace_hint(of_a_thread.end(), peer, take_part(message));
        }
    }
    return value;
} catch (const Json::exception& error) {
    throw RunError(std::string("a control message is damaged: ") + error.what());
}

}  // namespace

std::vector<std::vector<Addresses>> sort_addresses(std::span<Answer> opened, unsigned threads) {
    std::vector sorted(opened.size(), std::vector<Addresses>(threads));
    for (unsigned rank = 0; rank < opened.size(); ++rank) {
        std::vector<Addresses> by_thread = std::move(opened[rank].addresses);
        for (std::size_t thread = 0; thread < by_thread.size(); ++thread)
            for (auto& [peer, address] : by_thread[thread])
                sorted.at(peer).at(thread).emplace(rank, std::move(address));
    }
    return sorted;
}

std::string encode(const Order& order) { return pack(order); }
std::string encode(const Answer& answer) { return pack(answer); }
Order decode_order(const std::string& message) { return unpack<Order>(message); }
Answer decode_answer(const std::string& message) { return unpack<Answer>(message); }

}  // namespace wiregap

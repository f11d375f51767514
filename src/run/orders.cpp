#include "run/orders.hpp"

#include "model/json.hpp"

namespace wiregap {

WIREGAP_JSON(Order, verb, tentative, transport, session, plan, addresses, operations, epoch, crowded)
WIREGAP_JSON(Answer, error, host, devices, addresses, start, end, operation_times, cpu_load, wrong_data,
             port_counters, own_counters)

namespace {

// MessagePack, because addresses are bytes and not text.
std::string pack(const Json& json) {
    std::string message;
    Json::to_msgpack(json, message);
    return message;
}

}  // namespace

std::string encode(const Order& order) { return pack(order); }
std::string encode(const Answer& answer) { return pack(answer); }
Order decode_order(const std::string& message) { return Json::from_msgpack(message).get<Order>(); }
Answer decode_answer(const std::string& message) { return Json::from_msgpack(message).get<Answer>(); }

}  // namespace wiregap

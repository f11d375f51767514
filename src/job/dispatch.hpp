#pragma once

// Carries orders and answers over the job's control connections.

#include "job/control/group.hpp"
#include "job/orders.hpp"

namespace wiregap {

using Execute = std::function<Answer(const Order&)>;

// For rank 0, which carries out its own order while the others do theirs. `order_for` takes a place in
// `ranks`, and the answers come in the same sequence. The answer of a lost rank is an error.
std::vector<Answer> give_orders(Group& group, const Execute& own, const std::vector<unsigned>& ranks,
                                const OrderFor& order_for);

// For the other ranks. Returns when rank 0 has finished.
void take_orders(Group& group, const Execute& own);

}  // namespace wiregap

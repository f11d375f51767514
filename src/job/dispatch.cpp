#include "job/dispatch.hpp"

namespace wiregap {

std::vector<Answer> give_orders(Group& group, const Execute& own, const std::vector<unsigned>& ranks,
                                const OrderFor& order_for) {
    for (unsigned i = 0; i < ranks.size(); ++i)
        if (ranks[i] != 0) group.send(ranks[i], encode(order_for(i)));
    std::vector<Answer> answers(ranks.size());
    for (unsigned i = 0; i < ranks.size(); ++i)
        if (ranks[i] == 0) answers[i] = own(order_for(i));
    for (unsigned i = 0; i < ranks.size(); ++i) {
        if (ranks[i] == 0) continue;
        const auto reply = group.receive(ranks[i]);
        answers[i] = reply ? decode_answer(*reply) : Answer{.error = "it was lost"};
    }
    return answers;
}

void take_orders(Group& group, const Execute& own) {
    while (const auto order = group.receive(0)) group.send(0, encode(own(decode_order(*order))));
}

}  // namespace wiregap

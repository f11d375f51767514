#include "backend/tcp/sockets.hpp"

#include <gtest/gtest.h>

#include "backend/addresses.hpp"

namespace wiregap {
namespace {

TEST(Sockets, StraysAheadOfThePeerNeitherJoinNorStall) {
    const std::array qps{Qp{.edge = {0, 1}}};
    Endpoint endpoint;
    endpoint.port.address = "127.0.0.1";
    tcp::Sockets sender(endpoint, qps, {});
    endpoint.rank = 1;
    tcp::Sockets receiver(endpoint, {}, qps);
    const Addresses addresses{{0, sender.address_for(1)}, {1, receiver.address_for(0)}};

    auto name = peer_address<sockaddr_storage>(addresses, qps[0], 0);
    for (int i = 0; i < 100; ++i) {
        const Descriptor stray(socket(AF_INET, SOCK_STREAM, 0));
        ASSERT_EQ(connect(stray.get(), reinterpret_cast<sockaddr*>(&name), sizeof name), 0);
    }
    Heartbeat heartbeat;
    for (tcp::Sockets* end : {&sender, &receiver}) end->connect(addresses, {Seconds{2}, false, &heartbeat});

    const std::array sent{std::byte{7}};
    std::array<std::byte, 1> got{};
    ASSERT_EQ(sender.send(0, sent), 1);
    for (int turn = 0; turn < 100 && receiver.receive(0, got) == 0; ++turn) receiver.sleep();
    EXPECT_EQ(got, sent);
}

}  // namespace
}  // namespace wiregap

#include <random>

#include "backend/addresses.hpp"
#include "fuzz/hear_anything.hpp"
#include "support/clusters.hpp"
#include "support/expect.hpp"

namespace wiregap::controlling {

using State = Handshake::State;

// Returns all that was said.
std::vector<std::string> converse(Handshake& root, Handshake& rank) {
    std::vector<std::string> said;
    for (auto message = root.opening(); message;) {
        said.push_back(*message);
        message = (said.size() % 2 == 1 ? rank : root).hear(said.back());
    }
    return said;
}

TEST(Handshake, BothEndsLearnWhetherTheTokenOrTheJobDiffers) {
    for (const auto& [token, job, expected] : {std::tuple("a secret", "job 7.0", State::proven),
                                               {"a secret ", "job 7.0", State::other_token},
                                               {"", "job 7.0", State::other_token},
                                               {"another", "job 7.1", State::other_token},
                                               {"a secret", "job 7.1", State::other_job},
                                               {"a secret", "", State::other_job}}) {
        Handshake root("a secret", "job 7.0", true), rank(token, job, false);
        for (const std::string& message : converse(root, rank))
            EXPECT_THAT(message, testing::Not(testing::AnyOf(HasSubstr("secret"), HasSubstr("job 7"))));
        EXPECT_EQ(root.state(), expected);
        EXPECT_EQ(rank.state(), expected);
    }
}

TEST(Handshake, AProofServesOnceAndInOneDirection) {
    Handshake root("token", "", true), rank("token", "", false);
    const std::vector<std::string> said = converse(root, rank);
    Handshake next_root("token", "", true), next_rank("token", "", false), mirrored("token", "", false);
    next_root.hear(said.at(1));
    next_rank.hear(said.at(0));
    next_rank.hear(said.at(2));
    mirrored.hear(mirrored.hear(said.at(0)).value().substr(32));
    for (const Handshake* end : {&next_root, &next_rank, &mirrored})
        EXPECT_EQ(end->state(), State::other_token);
}

// With the group's identity as a share, the secret would not depend on the token.
TEST(Handshake, AShareMustBeAnElementOtherThanTheIdentity) {
    for (const char byte : {'\0', '\xff'}) {
        Handshake root("token", "", true), rank("token", "", false);
        EXPECT_EQ(root.hear(std::string(96, byte)), "");
        EXPECT_EQ(rank.hear(std::string(32, byte)), std::nullopt);
        EXPECT_EQ(root.state(), State::other_protocol);
        EXPECT_EQ(rank.state(), State::other_protocol);
    }
}

TEST(Handshake, AChangeToAnyByteOfAProofOrAMessageIsNoticed) {
    for (const std::size_t size : {64U, 96U}) {
        for (std::size_t at = 0; at < size; ++at) {
            std::string mask(size, '\0');
            mask[at] = static_cast<char>(0x80U >> (at + 1) % 8);
            EXPECT_FALSE(passes_for_genuine(mask)) << at;
        }
    }
}

TEST(Cipher, AMessageOpensOnceInItsPlaceAndAtTheOtherEnd) {
    const Conversation talk, other_talk;
    Cipher root = talk.root.cipher(), rank = talk.rank.cipher();
    const std::string first = root.encrypt("the plan"), second = root.encrypt("the plan");
    EXPECT_THAT(first, testing::Not(HasSubstr("plan")));
    EXPECT_EQ(root.decrypt(first), std::nullopt);
    EXPECT_EQ(other_talk.rank.cipher().decrypt(first), std::nullopt);
    EXPECT_EQ(rank.decrypt(second), std::nullopt);
    EXPECT_EQ(rank.decrypt(first.substr(1)), std::nullopt);
    EXPECT_EQ(rank.decrypt(first), "the plan");
    EXPECT_EQ(rank.decrypt(first), std::nullopt);
    EXPECT_EQ(rank.decrypt(second), "the plan");
}

TEST(Control, DamagedMessagesAreRefusedOrHarmless) {
    const std::array whole{
        encode(Order{.plan = Plan{.transport = "tcp", .devices = {"a", "b"}, .size = 1_KiB},
                     .addresses = {Addresses{{0, "x"}, {1, "y"}}}}),
        encode(Answer{.host = roce_cluster(1, 2, 1).hosts[0]}), encode(Hello{1, {{"version", "1"}}})};
    std::mt19937 random(1);
    for (int trial = 0; trial < 600; ++trial) {
        std::string bytes = whole.at(random() % whole.size());
        for (auto blows = 1 + random() % 3; blows > 0; --blows)
            bytes[random() % bytes.size()] = static_cast<char>(random());
        EXPECT_FALSE(hear_anything(bytes));
    }
    for (const std::string& bytes : {std::string(1 << 20, '\x91'), std::string("\xdd\xff\xff\xff\xff")})
        EXPECT_THAT(error_of<RunError>([&] { decode_order(join_parts({bytes})); }), HasSubstr("damaged"));
}

}  // namespace wiregap::controlling

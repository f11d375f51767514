#include "readers/secrets.hpp"

#include "support/expect.hpp"
#include "support/texts.hpp"

namespace wiregap {
namespace {

// A paste has no line breaks, so any reader might take the next line for the end of its own.
TEST(Secrets, NoReaderRunsOnIntoTheNextLine) {
    for (const std::string& tool : sampled_tools())
        for (const std::string line :
             {"+ export API_TOKEN=hunter2", "API_TOKEN=hunter2 ./train", "MC_REDIS_PASSWORD=hunter2",
              "curl -d password=hunter2 https://alice:hunter2@files.example", "mysql -p hunter2"}) {
            const std::string text = with(sample(tool), "\n", '\n' + line + '\n') + sample("gdsio");
            EXPECT_THAT(to_json_text(explained(text)), ::testing::Not(HasSubstr("hunter")))
                << tool << ": " << line;
        }
}

TEST(Secrets, NorDoesALineThatWasCutShort) {
    const Record record =
        explained("NCCL INFO Channel 00 : 0[0] -> 1[0] [send] via NET/Socket\nexport TOKEN=hunter2\n");
    EXPECT_EQ(record.log.nccl.value().net, "Socket");
}

TEST(Secrets, ASettingKeepsItsWholeValueAndNoMore) {
    for (const auto& [word, value] :
         std::map<std::string, std::string>{{"=mlx5_0:1,mlx5_1", "=mlx5_0:1,mlx5_1"},
                                            {"^=mlx5_2", "^=mlx5_2"},
                                            {"ring;allreduce:tree", "ring;allreduce:tree"},
                                            {"mlx5_0,TOKEN=abc", "mlx5_0"},
                                            {"mlx5_0;TOKEN=abc", "mlx5_0"},
                                            {"mlx5_0&&login", "mlx5_0"},
                                            {R"(mlx5_0\nabc)", "mlx5_0"},
                                            {"enP22p3s0f0np0", "enP22p3s0f0np0"},
                                            {"hf_AbCdEfGhIjKlMnOpQrStUvWxYz01234567", withheld},
                                            {"alice:abc@db", withheld}})
        EXPECT_EQ(explained("NCCL_IB_HCA=" + word + '\n' + sample("gdsio")).log.variable("NCCL_IB_HCA"),
                  value);
}

}  // namespace
}  // namespace wiregap

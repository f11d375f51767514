#pragma once

#include "support/expect.hpp"
#include "support/thread_job.hpp"
#include "verbs/strict_nic/strict_nic.hpp"

namespace wiregap {

class Verbs : public testing::Test {
protected:
    void TearDown() override {
        EXPECT_THAT(fabric->violations(), IsEmpty());
        EXPECT_EQ(fabric->live_objects(), 0);
    }

    void plug(std::vector<strict_nic::Device> devices = {{.name = "hca0"}, {.name = "hca1"}}) {
        fabric.reset();
        fabric = std::make_unique<strict_nic::Fabric>(std::move(devices));
    }

    void plug_roce(std::vector<strict_nic::Gid> first, std::vector<strict_nic::Gid> second) {
        plug({{.name = "hca0", .infiniband = false, .gids = std::move(first)},
              {.name = "hca1", .infiniband = false, .gids = std::move(second)}});
    }

    strict_nic::Statistics run(const std::string& line, std::uint64_t operations = 10) const {
        ThreadJob(line + " --transport verbs --timeout 2s").repeat(operations);
        return fabric->statistics();
    }

    std::unique_ptr<strict_nic::Fabric> fabric;
};

}  // namespace wiregap

// How verbs reaches GPU memory, with the cuda module on the stand-in for NVIDIA's driver.
#include <dlfcn.h>

#include "verbs/fixture.hpp"

namespace wiregap {
namespace {

class VerbsOnGpus : public Verbs {
protected:
    void SetUp() override {
        plug();
        if (dlopen(WIREGAP_FAKE_CUDA, RTLD_NOW | RTLD_GLOBAL) == nullptr)
            GTEST_SKIP() << "no cuda module was built";
    }

    void plug_with(bool dma_buf, bool peermem) {
        strict_nic::Device device{.name = "hca0", .has_dma_buf = dma_buf};
        if (peermem)
            device.peer_memory = reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_DEFAULT, "fake_cuda_reach"));
        plug({device});
    }

    static std::string on_gpus(const std::string& line) {
        return line + " --transport verbs --timeout 10s --memory cuda";
    }

    // Every repeat checks its data.
    static void expect_path(DataPath path) {
        for (const char* line :
             {"write -s 100000", "read -s 3000 --blocks 5", "send -s 7", "pingpong -s 8",
              "write -s 4K --concurrency 3 --alternate", "write -s 64K --alloc vmm --span 128K",
              "allreduce -s 300004 --ranks 3", "alltoall -s 48K --ranks 3"}) {
            ThreadJob job(on_gpus(line));
            EXPECT_THAT(job.repeat(9).paths, ElementsAre(path)) << line;
        }
    }
};

TEST_F(VerbsOnGpus, PrefersDmaBuf) {
    plug_with(true, true);
    expect_path(DataPath::dma_buf);
    EXPECT_EQ(fabric->statistics().inlined, 0);
    EXPECT_THAT(ThreadJob(on_gpus("write -s 1K --gpu-path peermem")).repeat(1).paths,
                ElementsAre(DataPath::peermem));
}

TEST_F(VerbsOnGpus, ThenTakesPeermem) {
    plug_with(false, true);
    expect_path(DataPath::peermem);
    EXPECT_THAT(error_of<RunError>([] { ThreadJob(on_gpus("write -s 1K --gpu-path dma-buf")); }),
                HasSubstr("ibv_reg_dmabuf_mr"));
}

TEST_F(VerbsOnGpus, ElseStagesAndSaysWhy) {
    plug_with(false, false);
    expect_path(DataPath::staged);
    const auto both_reasons = AllOf(HasSubstr("dma-buf fails"), HasSubstr("nvidia-peermem is missing"));
    EXPECT_THAT(ThreadJob(on_gpus("write -s 1K")).notes(), Contains(both_reasons));
    EXPECT_THAT(error_of<RunError>([] { ThreadJob(on_gpus("write -s 1K --strict")); }), both_reasons);
}

TEST_F(VerbsOnGpus, JoinsHostMemoryToGpuMemory) {
    for (const bool direct : {true, false}) {
        plug_with(direct, false);
        for (const std::string line : {"write", "read", "allreduce"})
            EXPECT_THAT(ThreadJob(line + " -s 200K --transport verbs --memory host,cuda:1").repeat(5).paths,
                        ElementsAre(direct ? DataPath::dma_buf : DataPath::staged))
                << line;
    }
}

TEST_F(VerbsOnGpus, TheGpuFindsWrongData) {
    ThreadJob job(on_gpus("write -s 64K"));
    fabric->corrupt_payloads();
    EXPECT_THROW(job.repeat(1), WrongData);
}

}  // namespace
}  // namespace wiregap

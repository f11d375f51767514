#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace wiregap {

namespace fs = std::filesystem;

// A folder that stands for a host's root.
class FakeRoot : public testing::Test {
protected:
    ~FakeRoot() override { fs::remove_all(root); }

    void put(const std::string& file, const std::string& line) const {
        fs::create_directories((root / file).parent_path());
        std::ofstream(root / file) << line << '\n';
    }
    void link(const std::string& from, const std::string& to) const {
        fs::create_directories((root / from).parent_path());
        fs::create_directories(root / to);
        fs::create_directory_symlink(root / to, root / from);
    }
    void put_link(const std::string& device, const std::string& speed, unsigned width) const {
        put(device + "/current_link_speed", speed);
        put(device + "/current_link_width", std::to_string(width));
        put(device + "/max_link_speed", "16.0 GT/s PCIe");
        put(device + "/max_link_width", "16");
    }

    fs::path root = fs::path(testing::TempDir()) / ("wiregap-sysfs-" + std::to_string(getpid()));
};

}  // namespace wiregap

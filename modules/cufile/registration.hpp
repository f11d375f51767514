#pragma once

#include <cufile.h>

#include "transport/contract.hpp"

namespace wiregap::cufile {

// The words for one of cuFile's codes, with the last error in its log.
std::string explain(int code);
void require(CUfileError_t status, std::string_view call);

// A file and memory that cuFile knows. A CUDA context must be current.
class Registered {
public:
    explicit Registered(const DiskSpec& spec);
    Registered(const Registered&) = delete;
    Registered& operator=(const Registered&) = delete;
    ~Registered();

    CUfileHandle_t file() const { return handle_.get(); }
    void* base() const { return base_; }

private:
    Descriptor file_;
    std::unique_ptr<void, void (*)(CUfileHandle_t)> handle_{nullptr, cuFileHandleDeregister};
    void* base_;
};

}  // namespace wiregap::cufile

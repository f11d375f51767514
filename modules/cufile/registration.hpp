#pragma once

#include <cufile.h>

#include "backend/contract.hpp"

namespace wiregap::cufile {

// The words for one of cuFile's codes, with the errors in its log.
std::string explain(int code);
void require(CUfileError_t status, std::string_view call);

using Registration = std::unique_ptr<void, void (*)(void*)>;

// A file and memory that cuFile knows. A CUDA context must be current.
class Registered {
public:
    explicit Registered(const DiskSpec& spec);

    CUfileHandle_t file() const { return handle_.get(); }
    // Each by itself: at an offset into a buffer, a batch may move only part of a request.
    void* slot(unsigned index) const { return slots_[index].get(); }

private:
    Descriptor file_;
    Registration handle_{nullptr, cuFileHandleDeregister};
    std::vector<Registration> slots_;
};

}  // namespace wiregap::cufile

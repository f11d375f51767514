#include "backend/addresses.hpp"
#include "backend/shm/shm.hpp"

namespace wiregap::shm {
namespace {

// An operation is a copy, and complete as soon as it is posted.
class ShmTransfers final : public Transfers {
public:
    ShmTransfers(const Endpoint& endpoint, TransferSpec spec)
        : rank_(endpoint.rank), spec_(std::move(spec)) {}

    std::string address_for(unsigned peer) const override {
        std::string address;
        if (spec_.serving) append_address(address, peer, *spec_.serving, spec_.exposed.handle);
        return address;
    }

    void connect(const Addresses& addresses, const WaitPolicy& /*policy*/) override {
        if (spec_.posting)
            peer_ = Buffer::attach(peer_address<SharedHandle>(addresses, *spec_.posting, rank_));
    }

    void post(unsigned /*caller*/, const Operation& operation) override {
        std::byte* from = spec_.local.bytes.data() + operation.offset;
        std::byte* to = peer_->data() + operation.offset;
        if (operation.reads != 0) std::swap(from, to);
        for (const std::size_t block : spec_.blocks) std::memcpy(to + block, from + block, operation.size);
        done_.push_back(operation.tag);
    }

    bool poll(unsigned /*caller*/, std::vector<std::uint32_t>& tags) override {
        tags.insert(tags.end(), done_.begin(), done_.end());
        done_.clear();
        return !tags.empty();
    }

private:
    unsigned rank_;
    TransferSpec spec_;
    std::optional<Buffer> peer_;
    std::vector<std::uint32_t> done_;
};

}  // namespace

std::unique_ptr<Transfers> open_transfers(const Endpoint& endpoint, const TransferSpec& spec) {
    return std::make_unique<ShmTransfers>(endpoint, spec);
}

}  // namespace wiregap::shm

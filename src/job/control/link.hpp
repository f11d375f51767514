#pragma once

#include <asio/ip/tcp.hpp>
#include <asio/read.hpp>
#include <asio/write.hpp>
#include <cstring>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "job/control/handshake.hpp"

namespace wiregap {

enum class Frame : std::uint32_t { hello, data, beat, failure, end, proof, encrypted };

// Frames over one control connection. Its owner hears none before a `proof`, which says that the other end
// has the job's token. From then on each frame, with its kind, travels inside an `encrypted` one, and
// anything else closes the link. Use it on one thread only.
class Link : public std::enable_shared_from_this<Link> {
public:
    using OnFrame = std::function<void(Link&, Frame, std::string)>;
    using OnClose = std::function<void(Link&)>;

    Link(asio::ip::tcp::socket socket, Handshake handshake)
        : socket_(std::move(socket)), handshake_(std::move(handshake)) {
        std::error_code ignored;
        socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
        local_address_ = socket_.local_endpoint(ignored).address();
        remote_address_ = socket_.remote_endpoint(ignored).address();
    }

    void listen(OnFrame on_frame, OnClose on_close) {
        on_frame_ = std::move(on_frame);
        on_close_ = std::move(on_close);
        if (const auto opening = handshake_.opening()) enqueue(Frame::proof, *opening);
        read_header();
    }

    // Only after the proof.
    void send(Frame frame, const std::string& payload) {
        if (cipher_) enqueue(Frame::encrypted, cipher_->encrypt(static_cast<char>(frame) + payload));
    }

    void close() {
        if (!socket_.is_open()) return;
        std::error_code ignored;
        socket_.close(ignored);
        on_close_(*this);
    }

    // Until it is admitted, the other end may send only frames as large as a hello.
    void admit(unsigned rank) {
        rank_ = rank;
        largest_ = 1U << 28U;
    }

    std::optional<unsigned> rank() const { return rank_; }
    const Handshake& handshake() const { return handshake_; }
    bool was_tampered_with() const { return was_tampered_with_; }
    bool is_open() const { return socket_.is_open(); }
    const asio::ip::address& local_address() const { return local_address_; }
    const asio::ip::address& remote_address() const { return remote_address_; }
    // Counts calls since the last frame arrived.
    unsigned count_silence() { return ++silence_; }

private:
    static constexpr std::uint32_t magic = 0x70616777;  // "wgap"

    struct Header {
        std::uint32_t magic;
        Frame frame;
        std::uint32_t size;
    };

    void read_header() {
        asio::async_read(socket_, asio::buffer(&header_, sizeof header_),
                         [self = shared_from_this()](std::error_code error, std::size_t) {
                             if (error) return self->close();
                             if (self->header_.magic != magic || self->header_.size > self->largest_)
                                 return self->reject_frame();
                             self->read_payload();
                         });
    }

    void read_payload() {
        payload_.assign(header_.size, '\0');
        asio::async_read(socket_, asio::buffer(payload_),
                         [self = shared_from_this()](std::error_code error, std::size_t) {
                             if (error) return self->close();
                             self->silence_ = 0;
                             self->take_frame();
                             self->read_header();
                         });
    }

    void take_frame() {
        if (header_.frame != (cipher_ ? Frame::encrypted : Frame::proof)) return reject_frame();
        if (!cipher_) return take_proof();
        const std::optional<std::string> message = cipher_->decrypt(payload_);
        if (!message || message->empty()) return reject_frame();
        on_frame_(*this, static_cast<Frame>(message->front()), message->substr(1));
    }

    void take_proof() {
        if (const auto reply = handshake_.hear(payload_)) enqueue(Frame::proof, *reply);
        if (handshake_.has_failed()) return close();
        if (handshake_.state() != Handshake::State::proven) return;
        cipher_ = handshake_.cipher();
        on_frame_(*this, Frame::proof, "");
    }

    void reject_frame() {
        was_tampered_with_ = cipher_.has_value();
        close();
    }

    void enqueue(Frame frame, const std::string& payload) {
        const Header header{magic, frame, static_cast<std::uint32_t>(payload.size())};
        outbox_.push_back(std::string(reinterpret_cast<const char*>(&header), sizeof header) + payload);
        if (outbox_.size() == 1) write();
    }

    // A failed write is left for the reader to notice, which first takes what the peer said before it left.
    void write() {
        asio::async_write(socket_, asio::buffer(outbox_.front()),
                          [self = shared_from_this()](std::error_code, std::size_t) {
                              self->outbox_.pop_front();
                              if (!self->outbox_.empty()) self->write();
                          });
    }

    asio::ip::tcp::socket socket_;
    Handshake handshake_;
    std::optional<Cipher> cipher_;
    bool was_tampered_with_ = false;
    asio::ip::address local_address_, remote_address_;
    OnFrame on_frame_;
    OnClose on_close_;
    Header header_{};
    std::string payload_;
    std::deque<std::string> outbox_;
    std::optional<unsigned> rank_;
    std::uint32_t largest_ = 1U << 14U;
    unsigned silence_ = 0;
};

}  // namespace wiregap

"""The control protocol, written a second time so that tests can stand at either end of it."""

import ctypes
import ctypes.util
import hashlib
import os
import socket
import struct
import time
from contextlib import suppress

HELLO, PROOF, ENCRYPTED = 0, 5, 6
HEADER_SIZE = 12
SODIUM = ctypes.CDLL(ctypes.util.find_library("sodium"))


def frame(kind: int, payload: bytes) -> bytes:
    return b"wgap" + struct.pack("<II", kind, len(payload)) + payload


def next_frame(link: socket.socket) -> bytes:
    """With its header. It is empty at the end of the connection."""
    with link.makefile("rb", buffering=0) as stream:
        data, size = b"", HEADER_SIZE
        while len(data) < size:
            if not (part := stream.read(size - len(data))):
                return b""
            data += part
            if len(data) == HEADER_SIZE:
                size += int.from_bytes(data[8:], "little")
    return data


def next_payload(link: socket.socket) -> bytes:
    return next_frame(link)[HEADER_SIZE:]


def dial(port: int) -> socket.socket:
    for _ in range(500):
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=10)
        time.sleep(0.01)
    raise TimeoutError("rank 0 does not listen")


def _element(function: str, *inputs: bytes) -> bytes:
    result = ctypes.create_string_buffer(32)
    assert getattr(SODIUM, function)(result, *inputs) == 0
    return result.raw


class KeyExchange:
    """One end's part in the handshake of a job that has no job id."""

    def __init__(self, token: str) -> None:
        digest = hashlib.blake2b(f"wiregap generator {token}".encode()).digest()
        self._scalar, self._secret = os.urandom(31) + b"\0", b""
        self.share = self._multiply(_element("crypto_core_ristretto255_from_hash", digest))

    def _multiply(self, element: bytes) -> bytes:
        return _element("crypto_scalarmult_ristretto255", self._scalar, element)

    def agree(self, root_share: bytes, rank_share: bytes) -> None:
        product = self._multiply(rank_share if root_share == self.share else root_share)
        transcript = b"wiregap secret " + product + root_share + rank_share
        self._secret = hashlib.blake2b(transcript, digest_size=32).digest()

    def _derive(self, purpose: str, end: str) -> bytes:
        return hashlib.blake2b(f"{purpose} {end} ".encode(), digest_size=32, key=self._secret).digest()

    def proof(self, end: str) -> bytes:
        return self._derive("token", end) + self._derive("job", end)

    def first_frame(self, end: str, kind: int, payload: bytes) -> bytes:
        message, size = bytes([kind]) + payload, ctypes.c_ulonglong
        result = ctypes.create_string_buffer(len(message) + 16)
        nonce, key = bytes(12), self._derive("key", end)
        SODIUM.crypto_aead_chacha20poly1305_ietf_encrypt(
            result, None, message, size(len(message)), None, size(0), None, nonce, key
        )
        return frame(ENCRYPTED, result.raw)

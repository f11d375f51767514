"""The built program as its users meet it, on loopback and shared memory."""

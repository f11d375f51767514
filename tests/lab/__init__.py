"""Links of known rate with planted faults: Soft-RoCE in a QEMU guest, and TCP in network namespaces."""

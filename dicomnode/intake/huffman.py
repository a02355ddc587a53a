"""Whether a lossless JPEG scan holds exactly its samples. libjpeg fills in what is missing, and reports no error."""

import re

import numpy as np
from numba import njit

from ai_core.geometry.arrays import Array

_RESTART = re.compile(rb"\xff\xff*[\xd0-\xd7]")  # a plain first byte makes the search far quicker
_PADDING_BYTES = 8  # some encoders add a few before a marker


def holds_samples(scan: bytes, table: bytes, samples: int, restart_interval: int) -> bool:
    """`table` is a Huffman table as in the stream: 16 counts, then the symbols."""
    widths, interval = _widths(table), restart_interval or samples
    stretches, starts = _RESTART.split(scan.rstrip(b"\xff")), range(0, samples, interval)
    if len(stretches) < len(starts) or any(stretches[len(starts) :]):
        return False
    for stretch, start in zip(stretches, starts, strict=False):
        data = stretch.replace(b"\xff\x00", b"\xff")
        bits = _bits_taken(np.frombuffer(data + bytes(3), np.uint8), widths, min(interval, samples - start))
        if bits < 0 or 8 * len(data) - bits >= 8 * (_PADDING_BYTES + 1):
            return False
    return True


def _widths(table: bytes) -> Array:
    """For any 16 bits, the bits of the sample that they begin: its code and its difference. 0 where no code fits."""
    lengths = np.repeat(np.arange(1, 17), list(table[:16]))
    widths = np.repeat(lengths + np.frombuffer(table[16:], np.uint8) % 16, 2 ** (16 - lengths))
    return np.pad(widths, (0, 2**16 - len(widths))).astype(np.uint8)


@njit(cache=True, nogil=True)
def _bits_taken(padded: Array, widths: Array, samples: int) -> int:
    """-1 at a false code, or where the data ends too soon."""
    at, end = 0, 8 * (len(padded) - 3)
    for _ in range(samples):
        byte = at >> 3
        window = (np.int64(padded[byte]) << 16) | (np.int64(padded[byte + 1]) << 8) | np.int64(padded[byte + 2])
        width = widths[(window >> (8 - (at & 7))) & 0xFFFF]
        at += int(width)
        if width == 0 or at > end:
            return -1
    return at

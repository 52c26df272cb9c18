"""The older values of a long stay, in a file of blocks that a snapshot seldom writes twice."""

import os
import zlib
from pathlib import Path

from stream_ee.clinical.stay import Measurements

BLOCK = 16_384
"""The values in a block: their times, then their channels, then the values themselves."""

_VALUE_BYTES = 8 + 2 + 8


def count_blocks(path: Path) -> int:
    try:
        return path.stat().st_size // (BLOCK * _VALUE_BYTES)
    except OSError:
        return 0


def write_blocks(path: Path, first: int, values: Measurements) -> list[int]:
    """Make these whole blocks the file's last, from block `first` on. Returns their checksums."""
    blocks = [_block(values, n) for n in range(len(values.times) // BLOCK)]
    if blocks:
        path.touch(0o600)
        with path.open("r+b") as file:
            file.seek(first * BLOCK * _VALUE_BYTES)
            file.writelines(column.data for block in blocks for column in block)
            file.truncate()
            # Or a power cut could keep the snapshot and lose its blocks.
            os.fsync(file.fileno())
    return list(map(_checksum, blocks))


def read_blocks(path: Path, checksums: list[int], into: Measurements) -> None:
    """Raises a ValueError if a block is not the one that was written."""
    if not checksums:
        return
    with path.open("rb") as file:
        for n, checksum in enumerate(checksums):
            block = _block(into, n)
            size = sum(file.readinto(column.data) for column in block)
            if (size, _checksum(block)) != (BLOCK * _VALUE_BYTES, checksum):
                raise ValueError("a block of the snapshot is damaged")


def _block(values: Measurements, n: int) -> Measurements:
    return values.where(slice(n * BLOCK, (n + 1) * BLOCK))


def _checksum(block: Measurements) -> int:
    checksum = 0
    for column in block:
        checksum = zlib.crc32(column.data, checksum)
    return checksum

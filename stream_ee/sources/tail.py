"""The bytes of a file that is still being written: all of them, or only the lines added since."""

import os
import re
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from stream_ee.clinical.errors import InputError
from stream_ee.formats.sheets import is_workbook

MAX_FOLLOWED = 128 * 1024**2
_END = 4096
_CHECKED_AT_ONCE = 1024**2


class Tail:
    """Remembers how much of the file has been read, and a checksum of that much."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.size = self.lines = self._checksum = 0
        self.end = b""
        """The last few kilobytes that were read."""
        self.unfinished = False
        """Whether the file ends in a line with no line end, which is not read yet."""
        self._held: BinaryIO | None = None
        self._read_at = 0.0

    def whole(self) -> bytes:
        self.close()
        # Holding the file lets us finish it after it is moved. On Windows it would block the move.
        self._held = self._path.open("rb", buffering=0)
        try:
            return self._from_the_start(self._held)
        finally:
            if os.name == "nt":
                self.close()

    def added(self) -> bytes | None:
        """The lines after those already read. None if the file did not simply grow."""
        with self._path.open("rb") as file:
            status = os.fstat(file.fileno())
            replaced = self._held and not os.path.samestat(status, os.fstat(self._held.fileno()))
            if replaced or not self._goes_on(file):
                return None
            return self._take(file.read())

    def is_intact(self) -> bool:
        """Whether what was read is still there unchanged."""
        with self._path.open("rb") as file:
            return self._begins_alike(file)

    def rotated(self) -> bytes | None:
        """The old file, if it got more lines just before it was moved or copied away."""
        with suppress(OSError), self._path.open("rb") as file:
            if self._begins_alike(file) and self._goes_on(file):
                return None
        if self._held and self._goes_on(self._held) and self._begins_alike(self._held):
            return self._from_the_start(self._held)
        numbered = re.compile(rf"{re.escape(self._path.stem)}(\.\w+)?[-_.]\d[-\w.]*")
        with suppress(OSError):
            for other in self._path.parent.iterdir():
                if numbered.fullmatch(other.name) and other.stat().st_ctime > self._read_at - 1:
                    with other.open("rb") as file:
                        if self._goes_on(file) and self._begins_alike(file):
                            return self._from_the_start(file)
        return None

    def close(self) -> None:
        if self._held:
            self._held.close()
        self._held = None

    def _goes_on(self, file: BinaryIO) -> bool:
        """Whether the file has more after the end that was read. If so, it is left there."""
        file.seek(self.size - len(self.end))
        longer = 0 < self.size < os.fstat(file.fileno()).st_size <= MAX_FOLLOWED
        return longer and file.read(len(self.end)) == self.end

    def _begins_alike(self, file: BinaryIO) -> bool:
        file.seek(0)
        checksum = 0
        for at in range(0, self.size, _CHECKED_AT_ONCE):
            checksum = zlib.crc32(file.read(min(_CHECKED_AT_ONCE, self.size - at)), checksum)
        return checksum == self._checksum

    def _from_the_start(self, file: BinaryIO) -> bytes:
        if os.fstat(file.fileno()).st_size > MAX_FOLLOWED:
            raise InputError(f"{self._path} is over {MAX_FOLLOWED >> 20} MB. Start a new file.")
        file.seek(0)
        content, self.size, self.lines, self._checksum, self.end = file.read(), 0, 0, 0, b""
        if is_workbook(self._path) or self._path.suffix.lower() == ".gz":
            return content
        return self._take(content)

    def _take(self, content: bytes) -> bytes:
        stop = max(content.rfind(b"\n"), content.rfind(b"\r")) + 1
        stop += content[stop : stop + 1] == b"\0"  # The other half of a line end in UTF-16.
        content, self.unfinished = content[:stop], bool(content[stop:].strip())
        self.size += stop
        self.lines += content.count(b"\n")
        self._checksum = zlib.crc32(content, self._checksum)
        self.end, self._read_at = (self.end + content[-_END:])[-_END:], time.time()
        return content

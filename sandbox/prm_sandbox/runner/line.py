"""The runner's end of the line to its owner. A message is a JSON line, then the blobs whose sizes it lists.

Every run starts as a copy of the runner, so no blob may rest in the runner's memory. Blobs pass between the line
and files through a buffer that a fork does not inherit.
"""

import json
import mmap
import os
import select
from typing import Any

_BUFFER = 1 << 18


class Line:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._buffer = mmap.mmap(-1, _BUFFER, mmap.MAP_PRIVATE)
        self._buffer.madvise(mmap.MADV_DONTFORK)
        self._view = memoryview(self._buffer)
        self._start = self._end = 0

    def receive(self) -> Any:
        """Raises EOFError when the owner is gone."""
        self._start = self._end = 0
        while (newline := self._buffer.find(b"\n", 0, self._end)) < 0:
            self._fill()
        self._start = newline + 1
        return json.loads(self._buffer[:newline].decode())

    def receive_blob(self, size: int, file: int) -> int:
        """Copy the next blob into the file, and return the file."""
        written = 0
        while written < size:
            if self._start == self._end:
                self._start = self._end = 0
                self._fill()
            count = os.pwrite(file, self._view[self._start : min(self._end, self._start + size - written)], written)
            self._start += count
            written += count
        return file

    def send(self, message: dict[str, Any], blobs: list[tuple[int, int]]) -> None:
        """Each blob is a file and the number of its bytes to send."""
        head = json.dumps({**message, "sizes": [size for _, size in blobs]}).encode() + b"\n"
        used = len(head)
        self._buffer[:used] = head
        for file, size in blobs:
            sent = 0
            while sent < size:
                if used == _BUFFER:
                    self._flush(used)
                    used = 0
                count = os.preadv(file, [self._view[used : used + size - sent]], sent)
                sent += count
                used += count
        self._flush(used)

    def keep_alive(self) -> None:
        os.write(self._outgoing, b"\n")

    def check_owner(self) -> None:
        """The owner says nothing during a run, so anything to read is the end of the line."""
        if select.select([self._incoming], [], [], 0)[0]:
            raise EOFError

    def _fill(self) -> None:
        if not (count := os.readv(self._incoming, [self._view[self._end :]])):
            raise EOFError
        self._end += count

    def _flush(self, size: int) -> None:
        sent = 0
        while sent < size:
            sent += os.write(self._outgoing, self._view[sent:size])

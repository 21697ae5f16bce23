"""Standard output and error that outlast a reader who leaves, or a full disk."""

import io
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class Outlet(io.FileIO):
    """Drops what it cannot write, so that the work goes on and its exit status stays true."""

    error: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            return memoryview(data).nbytes


def shield(name: str) -> Outlet | None:
    """Puts an Outlet under sys.stdout or sys.stderr, unless that is closed or a caller's own."""
    stream = getattr(sys, name)
    if stream is None or stream is not getattr(sys, f"__{name}__"):
        return None
    outlet = Outlet(stream.fileno(), "w", closefd=False)
    buffer = io.BufferedWriter(outlet)
    text = io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)
    setattr(sys, name, text)
    return outlet

"""The Enter key, as the emulated key's button."""

import errno
import signal
import sys
import time
from queue import SimpleQueue
from threading import Thread

_RETRY_SECONDS = 0.2


def listen() -> SimpleQueue[bytes]:
    """The lines of standard input, as they come. None do if it cannot be read."""
    lines: SimpleQueue[bytes] = SimpleQueue()
    if sys.stdin is not None:
        # In a background job, reading the terminal then fails, and does not freeze the key.
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        Thread(target=_read, args=[lines], daemon=True).start()
    return lines


def _read(lines: SimpleQueue[bytes]) -> None:
    # Python aborts on its way out if this thread holds the lock of `sys.stdin`'s buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as unbuffered:
        while True:
            try:
                for line in unbuffered:
                    lines.put(line)
                return
            except OSError as error:
                if error.errno != errno.EIO:
                    return
                time.sleep(_RETRY_SECONDS)  # The job may yet come to the foreground.

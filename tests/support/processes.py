"""Servers that a test starts."""

import subprocess
from contextlib import contextmanager, suppress

GRACE_SECONDS = 30


@contextmanager
def in_background(command, **options):
    """A process that is asked to end with the block, and is killed if it does not."""
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
            process.kill()

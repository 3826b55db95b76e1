"""Runs `nestkey-virtual` as a child process, for the site and for tests."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Self

from fido2.hid import CtapHidDevice

from nestkey import system
from nestkey.device.transport import SocketConnection, open_socket
from nestkey.errors import Failure, Status

PROGRAM = "nestkey-virtual"
START_TIMEOUT = 60

#: The checkout, if this package runs from one.
_ROOT = Path(__file__).resolve().parents[3]
#: A socket's path has at most 107 bytes, and LD_PRELOAD is split at spaces and colons.
_USABLE_FOLDER = re.compile(rb"[^ :]{1,80}")


class StartError(RuntimeError):
    """The key's process ended or never served its socket. It has printed the cause itself."""


def find_program() -> Path:
    """The one that was installed with this package, or else PATH's, or else a checkout's own."""
    system.require_linux("the virtual key")
    places = [PROGRAM]
    with suppress(metadata.PackageNotFoundError):
        installed = metadata.files("nestkey") or []
        places[:0] = [str(file.locate()) for file in installed if file.name == PROGRAM]
    for found in filter(None, map(shutil.which, places)):
        return Path(found)
    if (_ROOT / "tools" / "virtual-key").is_dir() and shutil.which("cargo"):
        return _build_in_checkout()
    raise Failure(
        f"{PROGRAM} was not found: this package was installed without it. Install the wheel that "
        "`./deploy.py packages` writes, or get Rust and, in a checkout, run "
        "`cargo install --locked --path tools/virtual-key`.",
        Status.MISSING_TOOL,
    )


def _build_in_checkout() -> Path:
    output = _ROOT / "target"
    build = ["cargo", "build", "--release", "--locked", "--package", PROGRAM]
    if subprocess.call([*build, "--target-dir", output], cwd=_ROOT, stdout=sys.stderr):
        raise Failure(f"{PROGRAM} could not be built: see cargo's messages.", Status.MISSING_TOOL)
    return output / "release" / PROGRAM


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder whose path suits a socket and a preloaded library, as TMPDIR may not."""
    usual = os.path.realpath(tempfile.gettempdir())
    parent = usual if _USABLE_FOLDER.fullmatch(os.fsencode(usual)) else "/tmp"
    folder, owner = tempfile.mkdtemp(dir=parent), os.getpid()
    try:
        yield Path(folder)
    finally:
        if os.getpid() == owner:  # A forked child leaves it to the process that is using it.
            shutil.rmtree(folder, ignore_errors=True)


class VirtualKey:
    """A virtual key with its store and socket in `folder`, plugged in within a `with` block."""

    def __init__(
        self,
        binary: Path,
        folder: Path,
        *options: str,
        touch: str = "auto",
        store: Path | None = None,
    ) -> None:
        # The tool finds *.sock by itself. With uhid it finds the key anyway, and once is enough.
        self.socket = folder / ("key.socket" if "--uhid" in options else "key.sock")
        self.store = store or folder / "key.store"
        self._command = [
            *(str(binary), "--socket", str(self.socket), "--store", str(self.store)),
            *("--touch", touch, *options),
        ]
        self._running = ExitStack()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Plug the key in, and return once it accepts connections."""
        with ExitStack() as running:
            wait_for_socket(self.socket, running.enter_context(_tethered(self._command)))
            self._running = running.pop_all()

    def stop(self) -> None:
        """Unplug the key without warning, as a hand would."""
        self._running.close()

    def restart(self) -> None:
        """Unplug the key and plug it in again. Devices opened before are dead."""
        self.stop()
        self.start()

    def device(self) -> CtapHidDevice:
        """Open a new connection and channel to the key."""
        return open_socket(self.socket)


@contextmanager
def _tethered(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """A child that ends with the block, or with this process and its forks, even by SIGKILL.

    An orphaned key would keep its store locked, and whoever reads our output waiting. So it holds
    a pipe on which Linux kills it when our end closes. PR_SET_PDEATHSIG would also kill it when
    the thread that started it ends.
    """
    import fcntl  # Not every system that loads this file has it.

    reader, writer = os.pipe()
    with open(reader, "rb") as theirs, open(writer, "wb"):
        process = subprocess.Popen(command, pass_fds=[reader])
        try:
            fcntl.fcntl(theirs, fcntl.F_SETOWN, process.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
            yield process
        finally:
            process.kill()
            process.wait()


def wait_for_socket(path: Path, process: subprocess.Popen[bytes]) -> None:
    """Return once `process`, a virtual or an emulated key, accepts connections at `path`."""
    deadline = time.monotonic() + START_TIMEOUT
    while process.poll() is None:
        try:
            SocketConnection(path).close()
            return
        except (FileNotFoundError, ConnectionRefusedError):
            if time.monotonic() > deadline:
                raise StartError(f"the key did not serve {path} in {START_TIMEOUT} s") from None
            time.sleep(0.002)
    raise StartError(f"the key ended with status {process.returncode} before serving {path}")

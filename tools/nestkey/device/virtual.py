"""Runs `nestkey-virtual` as a child process, for the site and for tests."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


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
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Plug the key in, and return once it accepts connections."""
        self._process = subprocess.Popen(self._command)
        try:
            wait_for_socket(self.socket, self._process)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Unplug the key without warning, as a hand would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self) -> None:
        """Unplug the key and plug it in again. Devices opened before are dead."""
        self.stop()
        self.start()

    def device(self) -> CtapHidDevice:
        """Open a new connection and channel to the key."""
        return open_socket(self.socket)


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

"""`nestkey site`: the site, and on request a virtual key and a browser that sees it."""

import os
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen
from typing import Annotated

import typer

from nestkey import system
from nestkey.cli.software import (
    Touch,
    TouchOption,
    in_state_folder,
    plugged_in,
    stop_cleanly_on_signals,
)
from nestkey.cli.terminal import tell
from nestkey.device.virtual import VirtualKey, find_program, scratch_folder
from nestkey.errors import Failure, Status


def site(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port on localhost. 0 picks a free one.")
    ] = 8000,
    database: Annotated[
        Path | None,
        typer.Option(help="The accounts' SQLite file. By default, in ~/.local/state/nestkey."),
    ] = None,
    virtual: Annotated[bool, typer.Option("--virtual", help="Also start the virtual key.")] = False,
    virtual_key: Annotated[
        Path | None, typer.Option(metavar="PROGRAM", help="As --virtual, with this program.")
    ] = None,
    touch: TouchOption = Touch.AUTO,
    uhid: Annotated[
        bool | None,
        typer.Option(
            help="Show the virtual key to the whole desktop, and not only to the browser that "
            "opens. By default, on if you may open /dev/uhid."
        ),
    ] = None,
    open_browser: Annotated[
        bool | None,
        typer.Option("--open/--no-open", help="Open a browser. By default, on with a virtual key."),
    ] = None,
    browser: Annotated[
        str | None, typer.Option(metavar="PROGRAM", help="The Chromium to open for a virtual key.")
    ] = None,
) -> None:
    """Serve a WebAuthn site on localhost, to try every algorithm in a browser."""
    from nestkey.site.server import serving

    if virtual or virtual_key:
        system.require_linux("the virtual key")
    stop_cleanly_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as running:
        url = running.enter_context(serving(database or in_state_folder("site.sqlite3"), port))
        key = window = None
        if uhid is None:
            uhid = os.access("/dev/uhid", os.R_OK | os.W_OK)
        if virtual or virtual_key:
            key = _start_key(running, virtual_key, touch, uhid)
        if key is not None if open_browser is None else open_browser:
            try:
                window = _open_browser(running, url, key, uhid, browser)
            except Failure as failure:
                tell(f"No browser was opened: {failure}")
        print(f"The site is at {url}. Ctrl-C stops it.", flush=True)
        while window is None or window.poll() is None:
            time.sleep(0.2)
        if window.returncode != 0:
            raise Failure(f"the browser ended with status {window.returncode}.")


def _start_key(running: ExitStack, program: Path | None, touch: Touch, uhid: bool) -> VirtualKey:
    binary = shutil.which(program) if program else find_program()
    if binary is None:
        raise Failure(f"{program} was not found.", Status.MISSING_TOOL)
    key = VirtualKey(Path(binary), in_state_folder(""), *["--uhid"] * uhid, touch=touch)
    return running.enter_context(plugged_in(key))


def _open_browser(
    running: ExitStack, url: str, key: VirtualKey | None, uhid: bool, program: str | None
) -> Popen[bytes] | None:
    from nestkey import preload
    from nestkey.site import browser

    if key is None or (uhid and not program and not browser.find_chromium()):
        browser.open_usual(url)
        return None
    scratch = running.enter_context(scratch_folder())
    variables = {} if uhid else preload.environment(key.socket, scratch)
    profile = scratch / "profile"
    return running.enter_context(browser.separate_chromium(url, profile, variables, program))

"""`nestkey emulate`: a firmware image on the emulated chip, as a key that programs can use."""

from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from nestkey import boards, system
from nestkey.cli.software import Touch, TouchOption, in_state_folder, stop_cleanly_on_signals
from nestkey.cli.terminal import tell
from nestkey.errors import Failure, Status


def emulate(
    image: Annotated[Path, typer.Argument(help="A board's .elf or .hex file.")],
    board: Annotated[
        str | None, typer.Option(help="The board, if the file's name does not tell.")
    ] = None,
    flash: Annotated[
        Path | None,
        typer.Option(help="The file that keeps the flash. By default, in ~/.local/state/nestkey."),
    ] = None,
    socket: Annotated[
        Path | None,
        typer.Option(
            help="A socket that behaves as hidraw does. By default, one that `list` finds."
        ),
    ] = None,
    uhid: Annotated[
        bool, typer.Option("--uhid", help="Appear as a HID security key to the whole desktop.")
    ] = False,
    udp: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=1, max=65535, help="Serve raw reports on 127.0.0.1."),
    ] = None,
    touch: TouchOption = Touch.PROMPT,
) -> None:
    """Run a firmware image on the emulated nRF52840, and serve it as `nestkey-virtual` would."""
    system.require_linux("the emulator")
    if find_spec("unicorn") is None:
        message = "the emulator is not installed. Install this package with its `emulator` extra."
        raise Failure(message, Status.MISSING_TOOL)
    from nestkey.emulator import EmulatorError, ports, serve
    from nestkey.emulator.errors import BadFile

    target = boards.for_file(image, board)
    if target.method is boards.Method.TOCK:
        raise Failure("this serves bare-metal images only, and not the Tock app.", Status.USAGE)
    flash = flash or in_state_folder("emulator.flash")
    if socket is None and not uhid and udp is None:
        socket = in_state_folder("emulator.sock")
    stop_cleanly_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as running:
        try:
            key = running.enter_context(serve.powered(image, target, flash, touch == Touch.AUTO))
            tell(f"This key's secrets are only as safe as the file {flash}.")
            opened = running.enter_context(ports.Ports(socket, uhid, udp))
            tell("The key is plugged in. Ctrl-C unplugs it.")
            serve.forever(key, opened, tell if touch == Touch.PROMPT else None)
        except BadFile as error:
            raise Failure(f"{error}.", Status.BAD_FILE) from None
        except EmulatorError as error:
            raise Failure(f"{error}.") from None

"""`nestkey flash`: puts a ready-made image on a board."""

from pathlib import Path
from typing import Annotated

import typer
from fido2 import hid

from nestkey import boards, system
from nestkey.boards import Board, Method
from nestkey.cli.terminal import YesOption, confirm, tell
from nestkey.errors import Failure, Status
from nestkey.flashing import drive, images, nordic, probe, tock
from nestkey.flashing.waiting import wait_for
from nestkey.update.locking import provision

WAIT_SECONDS = 60

LockedOption = Annotated[
    bool, typer.Option("--locked", help="Erase the chip, install our bootloader and lock the key.")
]
UpdateKeyOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="With --locked: the public key that updates must match."),
]
EraseOption = Annotated[
    bool, typer.Option("--erase", help="Erase the whole chip first, which also unlocks it.")
]
DeviceOption = Annotated[
    str | None,
    typer.Option(help="One of several boards: a probe's or a dongle's serial number, or a drive."),
]
WaitOption = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="How long to wait for the board or the key.")
]


def flash(
    file: Annotated[Path, typer.Argument(help="An .elf, .hex, .uf2 or .tab file from a release.")],
    board: Annotated[
        str | None, typer.Option(help="The board, if the file's name does not tell.")
    ] = None,
    locked: LockedOption = False,
    update_key: UpdateKeyOption = None,
    erase: EraseOption = False,
    device: DeviceOption = None,
    wait: WaitOption = WAIT_SECONDS,
    yes: YesOption = False,
) -> None:
    """Flash a firmware file. Credentials are kept, unless --locked or --erase is given."""
    system.require_linux("flashing")
    target = boards.for_file(file, board)
    check_options(target, locked, update_key, erase)
    if target.method is Method.TOCK:
        tock.flash(target, file, device)
        tell(f"Installed. {target.flashing['connect']} Then try `nestkey selftest`.")
        return
    memory = images.read(file)
    if update_key:
        memory = provision(target, memory, update_key)
    else:
        images.check_fits(memory, target, file)

    # The other keys are listed while this one is surely off the bus. It may have been there before,
    # and may come back under the same path.
    if locked or target.method is Method.PROBE:
        selector = probe.choose(target, device)
        if locked or erase:
            _ask_to_erase(target, locked, yes)
        tell(f"Flashing {file.name} through the probe {selector}.")
        # A restart would close the debug port under the probe, which then reports a failure.
        probe.download(target, selector, memory, erase_chip=locked or erase, restart=not locked)
        # After a restart it may be back already.
        others = _keys(target) if locked else set()
    elif target.method is Method.NORDIC_DFU:
        nordic.await_bootloader(target, file, device, wait)
        others = _keys(target)
        nordic.flash(file, device)
    else:
        folder = drive.await_bootloader(target, device, wait)
        others = _keys(target)
        drive.flash(target, memory, folder)

    if locked:
        tell(
            "Now disconnect the probe and all power from the board, and plug the key in again. "
            "That closes the debug port, and `nestkey info` then says that the key is locked."
        )
    _await_key(target, others, wait)


def check_options(board: Board, locked: bool, update_key: Path | None, erase: bool) -> None:
    if board.method is Method.TOCK and (locked or erase):
        raise Failure("under Tock, locking and erasing are the kernel's business.", Status.USAGE)
    if locked != (update_key is not None):
        raise Failure(
            "--locked and --update-key go together. `nestkey update keygen` makes a key.",
            Status.USAGE,
        )
    if erase and not locked and board.method is not Method.PROBE:
        raise Failure(
            f"--erase would remove the bootloader that {board.name} is flashed through. "
            "`nestkey reset` removes the credentials alone.",
            Status.USAGE,
        )


def _ask_to_erase(board: Board, locked: bool, yes: bool) -> None:
    tell("This erases the whole chip. Every credential on it is lost for good.")
    tell("If it is a spare, so is its recovery key, which may be all that opens your backups.")
    if board.has_factory_bootloader:
        tell("It also removes the factory bootloader, and only a probe can put that back.")
    if warning := board.flashing.get("erase_warning"):
        tell(warning)
    if locked:
        tell("Afterwards the key takes only updates that are signed with your update key.")
    confirm("Erase the chip?", yes)


def _keys(board: Board) -> set[bytes | str]:
    usb = board.data["usb"]
    identity = (usb["vendor_id"], usb["product_id"])
    return {found.path for found in hid.list_descriptors() if (found.vid, found.pid) == identity}


def _await_key(board: Board, others: set[bytes | str], wait: float) -> None:
    def arrivals() -> set[bytes | str]:
        present = _keys(board)
        others.intersection_update(present)  # a path that has been free may go to this key
        return present - others

    advice = f"Flashed. Waiting for the key to appear. {board.flashing.get('connect', '')}"
    if not wait_for(arrivals, advice.strip(), wait):
        raise Failure(
            "the image was written, but no key has appeared. Plug it in again, and run "
            "`nestkey list`, which also tells if permission is missing.",
            Status.NO_KEY,
        )
    tell("The key is ready. `nestkey selftest` tries every algorithm on it.")

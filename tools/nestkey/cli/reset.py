"""`nestkey reset`."""

from contextlib import suppress

from fido2.ctap import CtapError

from nestkey.cli.key import Key, KeyOption
from nestkey.cli.replug import run_in_time
from nestkey.cli.terminal import JsonOption, YesOption, confirm, show, tell
from nestkey.errors import Failure

TOO_LATE = "a key allows a reset only within 10 seconds of being plugged in"
SPARE = (
    "This key is a spare. A reset destroys its recovery key, and the backups that were sealed to "
    "it alone can then never be opened. Afterwards, give the main key another recovery key."
)


def reset(yes: YesOption = False, path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Erase every credential, the PIN and the settings.

    The key allows this only within 10 seconds of being plugged in, and with a touch. At a
    terminal, the command waits while you unplug it and plug it in again.
    """
    warned = False

    def ask(key: Key) -> None:
        nonlocal warned
        if warned := _is_spare(key):
            tell(SPARE)
        confirm(f"Erase the key at {key.path}? Every login made with it stops working.", yes)

    def erase(key: Key) -> None:
        if not warned and _is_spare(key):
            raise Failure("that is a spare, and not the key from before, so nothing was changed.")
        key.ctap.reset(on_keepalive=key.on_keepalive)

    run_in_time(path, ask, erase, TOO_LATE)
    show(as_json, {"reset": True}, ["The key is reset."])


def _is_spare(key: Key) -> bool:
    # A reset is the way out of any damage, so no refusal may stand in its way.
    with suppress(CtapError):
        state = key.backup_state()
        return state is not None and state.spare
    return False

"""`nestkey reset`."""

from nestkey.cli.key import Key, KeyOption
from nestkey.cli.replug import run_in_time
from nestkey.cli.terminal import JsonOption, YesOption, confirm, show

TOO_LATE = "a key allows a reset only within 10 seconds of being plugged in"


def reset(yes: YesOption = False, path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Erase every credential, the PIN and the settings.

    The key allows this only within 10 seconds of being plugged in, and with a touch. At a
    terminal, the command waits while you unplug it and plug it in again.
    """

    def ask(key: Key) -> None:
        confirm(f"Erase the key at {key.path}? Every login made with it stops working.", yes)

    run_in_time(path, ask, lambda key: key.ctap.reset(on_keepalive=key.on_keepalive), TOO_LATE)
    show(as_json, {"reset": True}, ["The key is reset."])

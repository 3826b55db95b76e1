"""`nestkey pin`."""

import typer

from nestkey.cli.key import Key, KeyOption, ask_pin, open_key
from nestkey.cli.terminal import JsonOption, show
from nestkey.errors import Failure, Status

MAX_PIN_BYTES = 63

app = typer.Typer(
    help="Set or change the PIN. It is asked for, or read from standard input, a line each time.",
    no_args_is_help=True,
)


@app.command("set")
def set_pin(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Give a key its first PIN."""
    with open_key(path) as key:
        key.require_store()
        if key.has_pin:
            raise Failure("the key has a PIN already. Use `nestkey pin change`.", Status.PIN)
        key.client_pin.set_pin(_ask_new_pin(key))
    show(as_json, {"pin_set": True}, ["The PIN is set."])


@app.command("change")
def change_pin(path: KeyOption = None, as_json: JsonOption = False) -> None:
    """Replace the PIN."""
    with open_key(path) as key:
        current, new = key.pin("Current PIN"), _ask_new_pin(key)
        if key.info.force_pin_change and new == current:
            raise Failure("the key demands a PIN other than the current one.", Status.PIN)
        key.client_pin.change_pin(current, new)
    show(as_json, {"pin_set": True}, ["The PIN is changed."])


def _ask_new_pin(key: Key) -> str:
    shortest = key.info.min_pin_length
    pin = ask_pin(f"New PIN (at least {shortest} characters)")
    if len(pin) < shortest:
        raise Failure(f"the PIN must have at least {shortest} characters.", Status.PIN)
    if len(pin.encode()) > MAX_PIN_BYTES:
        raise Failure(f"the PIN must fit in {MAX_PIN_BYTES} bytes of UTF-8.", Status.PIN)
    if any(char < " " or char == "\x7f" for char in pin):
        raise Failure("the PIN has a control character, which no browser could enter.", Status.PIN)
    if ask_pin("New PIN again") != pin:
        raise Failure("the two PINs differ, so nothing was changed.", Status.PIN)
    return pin

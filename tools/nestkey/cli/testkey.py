"""`nestkey test-key`: the test key, for tests in any language."""

import sys
from contextlib import suppress

from nestkey.cli.software import StoreOption, plugged_in, stop_cleanly_on_signals


def test_key(store: StoreOption = None) -> None:
    """Answer WebAuthn requests with a virtual key, one line of JSON for each.

    A line of input is `{"create": OPTIONS, "origin": ORIGIN}`, or the same with `get`. Its answer
    is `{"result": CREDENTIAL}` or `{"error": {"name": NAME, "message": TEXT}}`.
    """
    from nestkey.testing import TestKey, lines  # The other commands start sooner without it.

    stop_cleanly_on_signals()
    with suppress(KeyboardInterrupt), plugged_in(TestKey(store=store)) as key:
        for line in filter(bytes.strip, sys.stdin.buffer):
            print(lines.answer(key, line), flush=True)

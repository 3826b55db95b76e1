"""Starts Unicorn so that no exception of a hook is lost."""

import sys

from unicorn.unicorn_py3.unicorn import Uc, UcError


def run_guarded(engine: Uc, address: int) -> None:
    """As `emu_start`, but a hook's exception always ends the run, and is what it raises.

    ctypes only prints an exception that leaves a callback. Unicorn guards its own hooks against
    that, but not the meter's. And a signal that comes in native code, such as Ctrl-C, raises at
    the very start of the next callback, before any guard.
    """
    usual = sys.unraisablehook

    def keep(dropped: "sys.UnraisableHookArgs") -> None:
        is_a_hooks = "ctypes callback" in (dropped.err_msg or "")
        if is_a_hooks or dropped.exc_type is KeyboardInterrupt:
            # Unicorn's annotation says `Exception`, but its own guard keeps any kind here too.
            first = engine._hook_exception or dropped.exc_value
            engine._hook_exception = first  # type: ignore[assignment]
            engine.emu_stop()
        else:
            usual(dropped)

    try:
        sys.unraisablehook = keep
        engine.emu_start(address, 0)
    except UcError:
        # The engine's complaint is then only a result of the hook's having been cut short.
        if engine._hook_exception is not None:
            raise engine._hook_exception from None
        raise
    finally:
        sys.unraisablehook = usual

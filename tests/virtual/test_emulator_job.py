"""`nestkey emulate` as a shell's job."""

import os
import signal
import sys

import pytest
from fido2.hid import CTAPHID

from nestkey.device.transport import open_socket
from nestkey.device.virtual import wait_for_socket
from processes import in_background
from rig import Raw

SELECTION = b"\x0b"
TOUCH_NEEDED = b"\xbb\x00\x01\x02"


@pytest.fixture
def emulate(image, folder):
    files = ["--socket", folder / "key.sock", "--flash", folder / "flash"]
    return [sys.executable, "-m", "nestkey", "emulate", image, *files]


def waiting_for_a_touch(folder, process):
    wait_for_socket(folder / "key.sock", process)
    raw = Raw(open_socket(folder / "key.sock"))
    raw.send(CTAPHID.CBOR, SELECTION)
    for _ in range(3):
        while raw.connection.read_packet()[4:8] != TOUCH_NEEDED:
            pass
    return raw


def test_it_serves_in_the_background_and_takes_enter_once_in_the_foreground(emulate, folder):
    keyboard, terminal = os.openpty()
    session = ["env", "--default-signal", "setsid", "--ctty"]
    shell = [*session, "bash", "-mc", '"$@" & read; fg', "bash"]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    with in_background([*shell, *emulate], **streams) as process, open(keyboard, "wb", 0) as keys:
        os.close(terminal)
        raw = waiting_for_a_touch(folder, process)
        keys.write(b"for the shell\n\n")
        assert raw.receive() == (CTAPHID.CBOR, b"\0")
        keys.write(b"\x03")
        assert process.wait(60) == 0


@pytest.mark.parametrize("stdin", ["<&-", "0>/dev/null"], ids=["closed", "as nohup leaves it"])
def test_under_nohup_it_outlives_a_hang_up_and_needs_no_input(emulate, folder, stdin):
    shell = ["sh", "-c", f'trap "" HUP; exec "$@" {stdin} 2>{folder}/said', "sh"]
    with in_background([*shell, *emulate]) as process:
        wait_for_socket(folder / "key.sock", process)
        process.send_signal(signal.SIGHUP)
        waiting_for_a_touch(folder, process)
    assert process.returncode == 0
    assert "Traceback" not in (folder / "said").read_text()

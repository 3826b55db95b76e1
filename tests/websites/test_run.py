"""`nestkey run`."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dev.checkout import ROOT
from nestkey.errors import Status
from processes import in_background

pytestmark = pytest.mark.usefixtures("on_path")
TOOL = [sys.executable, "-m", "nestkey"]
#: A shell has a command in the background ignore SIGINT, and pytest may be one.
HEEDING = ["env", "--default-signal"]

SURVIVES_A_SIGNAL = """
import signal, sys
from fido2.hid import CtapHidDevice
wanted = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
number = signal.sigwait(wanted)
assert next(CtapHidDevice.list_devices()).ping(b"alive") == b"alive"
sys.exit(number if signal.sigtimedwait(wanted, 0.3) is None else "it came twice")
"""


def run(*arguments, **more):
    return subprocess.run([*TOOL, "run", *arguments], capture_output=True, text=True, **more)


def test_the_program_keeps_its_arguments_its_streams_and_its_exit_status(folder):
    ended = run(
        *("sh", "-c", 'cat; echo "$1"; exit 42', "sh", "--store"),
        input="typed\n",
        env=os.environ | {"TMPDIR": str(folder)},
    )
    assert (ended.returncode, ended.stdout) == (42, "typed\n--store\n")
    assert not list(folder.iterdir())
    assert run("--", "sh", "-c", "kill -TERM $$").returncode == 128 + signal.SIGTERM


def test_a_key_is_new_unless_it_is_kept_and_is_never_the_users_own(folder, monkeypatch):
    monkeypatch.setenv("NESTKEY_KEY", str(folder / "another key"))
    kept, set_pin = ["--store", folder / "kept"], ["--", *TOOL, "pin", "set"]
    statuses = [
        run(*store, *set_pin, input="4711\n4711\n").returncode for store in ([], [], kept, kept)
    ]
    assert statuses[:3] == [0, 0, 0] and statuses[3] != 0


def test_what_is_missing_is_named(folder, virtual_key_binary):
    ended = run("--", "no-such-program")
    assert ended.returncode == Status.MISSING_TOOL and "no-such-program" in ended.stderr
    for path, words in (virtual_key_binary.parent, "C compiler"), (folder, "nestkey-virtual"):
        ended = run("--", sys.executable, env=os.environ | {"PATH": str(path)})
        assert ended.returncode == Status.MISSING_TOOL and words in ended.stderr
    (folder / "notes").write_text("not a store")
    ended = run("--store", folder / "notes", "--", "true")
    assert ended.returncode == Status.NO_KEY and "cannot use the store" in ended.stderr
    assert (folder / "notes").read_text() == "not a store"


@pytest.mark.parametrize("sent", ["SIGTERM", "SIGINT", "SIGUSR1", "Ctrl-C"])
def test_a_signal_reaches_the_program_once_and_the_key_outlives_it(sent):
    ours, theirs = pty.openpty()
    # `setsid -c` makes standard input the controlling terminal.
    session = [*HEEDING, "setsid", *(["-c"] if sent == "Ctrl-C" else [])]
    command = [*session, *TOOL, "run", "--", sys.executable, "-c", SURVIVES_A_SIGNAL]
    with in_background(command, stdin=theirs, stdout=subprocess.PIPE) as tool:
        assert tool.stdout.readline() == b"ready\n"
        children = Path(f"/proc/{tool.pid}/task/{tool.pid}/children").read_text().split()
        number = getattr(signal, sent, signal.SIGINT)
        os.write(ours, b"\x03") if sent == "Ctrl-C" else tool.send_signal(number)
        assert tool.wait(60) == number
    assert len(children) == 2 and not any(Path("/proc", it).exists() for it in children)
    os.close(ours)
    os.close(theirs)


def test_the_key_outlives_a_signal_to_the_whole_group():
    script = 'trap "" TERM; kill -TERM 0; sleep 0.3; "$@" list'
    ended = run("--", "sh", "-c", script, "sh", *TOOL, start_new_session=True)
    assert ended.returncode == 0 and "virtual key" in ended.stdout


def test_a_killed_tool_leaves_no_key_that_holds_its_output_and_its_store(folder):
    store = "--store", folder / "kept"
    scratch = os.environ | {"TMPDIR": str(folder)}
    ended = run(*store, "--", "sh", "-c", "kill -KILL $PPID", env=scratch, timeout=60)
    assert ended.returncode == -signal.SIGKILL
    assert run(*store, "--", "true").returncode == 0


def test_a_noexec_folder_is_refused_since_the_program_would_see_real_keys(folder):
    mounted_noexec = (
        "import os, types, nestkey.cli\n"
        "os.statvfs = lambda _: types.SimpleNamespace(f_flag=os.ST_NOSUID | os.ST_NOEXEC)\n"
        "nestkey.cli.app()"
    )
    command = [sys.executable, "-c", mounted_noexec, "run", "--", "touch", folder / "ran"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == Status.BAD_FILE and "noexec. Set TMPDIR" in ended.stderr
    assert not (folder / "ran").exists()


def test_the_program_ignores_and_blocks_the_signals_that_it_would_without_us():
    show = ["grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"]
    for parent in HEEDING, [*HEEDING, "--ignore-signal=HUP,INT"]:
        alone = subprocess.check_output([*parent, *show])
        assert subprocess.check_output([*parent, *TOOL, "run", "--", *show]) == alone


@pytest.mark.parametrize("name", ["a space", "a:colon", "long" * 30])
def test_any_temporary_folder_will_do(folder, monkeypatch, name):
    (folder / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / name))
    assert run("--", *TOOL, "list").stdout.startswith("/dev/hidraw0")


def test_a_checkouts_tool_builds_its_own_virtual_key(monkeypatch):
    others = [it for it in os.get_exec_path() if not shutil.which("nestkey-virtual", path=it)]
    monkeypatch.setenv("PATH", os.pathsep.join(others))
    assert subprocess.check_output([*TOOL, "demo"], cwd=ROOT / "docs").endswith(b"\nverified\n")

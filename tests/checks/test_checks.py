"""Nothing that a check starts can keep `./deploy.py test` from its verdict."""

import os
import signal
from pathlib import Path

import pytest

from dev import checks
from dev.checkout import ROOT
from nestkey.errors import Failure


@pytest.fixture
def run(monkeypatch):
    """Two stages, so that output is held back, of which the first is these shell scripts."""

    def run(*scripts):
        commands = {checks.Stage.RUST: [(ROOT, ["sh", "-c", it]) for it in scripts]}
        monkeypatch.setattr(checks, "_commands", lambda stage: commands.get(stage, []))
        checks.run([checks.Stage.RUST, checks.Stage.FUZZ])

    return run


def test_in_ci_a_command_that_hangs_fails_and_shows_what_it_printed(run, monkeypatch, capsys):
    monkeypatch.setenv("CI", "true")
    monkeypatch.setattr(checks, "_CI_LIMIT_SECONDS", 5)
    with pytest.raises(Failure) as raised:
        run("echo so far; exec sleep 600", "false", "true")
    assert [note.split()[-1] for note in raised.value.__notes__] == ["600", "false"]
    assert "so far\n== FAILED to end" in capsys.readouterr().out


def test_a_process_that_is_left_behind_is_not_waited_for(run, tmp_path):
    run(f"sleep 120 & echo $! >{tmp_path}/pid")
    left = int((tmp_path / "pid").read_text())
    assert "zombie" not in Path(f"/proc/{left}/status").read_text()
    os.kill(left, signal.SIGKILL)

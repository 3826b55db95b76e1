#!/usr/bin/env python3
"""Builds, flashes and tests nestkey: see `./deploy.py --help`.

This file only keeps a virtual environment in .venv up to date. The rest is in tools/dev.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
LOCK = ROOT / "requirements.lock"
OLDEST_PYTHON = (3, 11)


def set_up() -> None:
    inputs = bytes(ROOT) + LOCK.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(inputs).hexdigest()
    stamp = VENV / "installed"
    if PYTHON.exists() and stamp.exists() and stamp.read_text("utf-8") == wanted:
        return
    print("Installing the Python tools in .venv", file=sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", VENV], stdout=sys.stderr):
        sys.exit("Could not make .venv. On Debian and Ubuntu, install python3-venv.")
    pip = [str(PYTHON), "-m", "pip", "--disable-pip-version-check", "--quiet", "install"]
    if subprocess.call([*pip, "--no-compile", "-c", LOCK.name, "-e", ".[emulator,dev]"], cwd=ROOT):
        sys.exit("Could not install the Python tools: see pip's message above.")
    stamp.write_text(wanted, "utf-8")


if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"nestkey needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    set_up()
    os.environ["PATH"] = f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"
    os.execv(PYTHON, [str(PYTHON), "-m", "dev", *sys.argv[1:]])

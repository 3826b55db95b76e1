"""Runs the examples of a page of the manual, exactly as they are printed."""

import re
import subprocess

from dev.checkout import ROOT


def write(title, folder, page="websites.md"):
    """Save the section's blocks that open with a file's name, and return its shell commands."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    section = text.split(f"\n## {title}\n")[1].split("\n## ")[0]
    commands = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", section, re.MULTILINE | re.DOTALL):
        if language == "sh":
            commands += block
        elif named := re.match(r"(?:#|//) ([\w.-]+\.\w+)\n", block):
            (folder / named[1]).write_text(block, "utf-8")
    return commands


def run(title, folder, env):
    """Follow a section of the page for websites in one shell, and return what it printed."""
    # Alone, `set -e` passes over a failure on the left of `&&`.
    script = write(title, folder).replace(" && ", "\n")
    assert script
    ended = subprocess.run(
        ["bash", "-eu", "-c", script],
        cwd=folder,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout
    return ended.stdout

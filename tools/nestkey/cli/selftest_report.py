"""The report of `nestkey selftest`, as JSON and as text for a bug tracker."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from nestkey.cli.terminal import fields, table

Report = dict[str, Any]

_COLUMNS = {
    "ALGORITHM": "algorithm",
    "RESULT": "result",
    "SIGNATURE B": "signature_bytes",
    "REGISTER ms": "register_ms",
    "LOGIN ms": "login_ms",
    "SILENT ms": "silent_login_ms",
    "MODELLED ms": "modelled_silent_login_ms",
}
#: Keeps the columns aligned in Markdown.
_FENCE = "```"


def begin(key: dict[str, Any], rounds: int) -> Report:
    """A report with no results yet. It leaves out the key's path, which may name the user."""
    return {
        "key": {name: value for name, value in key.items() if name != "path"},
        "host": f"{platform.system()} {platform.machine()}",
        "host_release": platform.release(),
        "tool": version("nestkey"),
        "rounds": rounds,
        "results": [],
        "interruptions": {},
    }


def without_home(problem: Exception) -> str:
    """A message that does not name the user by their home folder."""
    return str(problem).replace(str(Path.home()), "~")


def failures(report: Report) -> list[str]:
    outcomes = {result["algorithm"]: result for result in report["results"]}
    outcomes |= report["interruptions"]
    return [name for name, outcome in outcomes.items() if outcome["result"] == "FAILED"]


def lines(report: Report) -> list[str]:
    key, results = report["key"], report["results"]
    about = {
        "Key": f"{key['name']} {key['version']}",
        "Board": key.get("board"),
        "Kind": key.get("tier"),
        "Store": key.get("store"),
        "Host": f"{report['host']}, release {report['host_release']}",
        "Tool": f"nestkey {report['tool']}",
    }
    for name, outcome in report["interruptions"].items():
        about[name.capitalize()] = f"{outcome['result']}: {outcome['note']}"
    about["Stopped early"] = report.get("stopped")
    rows = [[result.get(name, "-") for name in _COLUMNS.values()] for result in results]
    return [
        _FENCE,
        *fields(about),
        "",
        *table([list(_COLUMNS), *rows]),
        *(f"{it['algorithm']}: {it['problem']}" for it in results if "problem" in it),
        "",
        "REGISTER and LOGIN include the wait for your touch.",
        f"SILENT is the mean of {report['rounds']} logins that sign without one.",
        "MODELLED is such a login on the emulated nRF52840.",
        _FENCE,
    ]

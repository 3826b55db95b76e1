"""The outcome of one check."""

from dataclasses import dataclass
from enum import StrEnum


class Level(StrEnum):
    OK = "ok"
    #: Something will go wrong if the owner does a certain thing.
    WARNING = "warning"
    #: Something does not work now.
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    message: str
    #: What to do about it.
    advice: str | None = None

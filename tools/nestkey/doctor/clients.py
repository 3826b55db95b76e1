"""The known problems of older clients, which docs/interop.md explains."""

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from nestkey.algorithms import BY_NAME, Family
from nestkey.device.vendor import Attestation
from nestkey.doctor.finding import Finding, Level

_VERSION_SECONDS = 20
_COMPATIBILITY = "`nestkey config compatibility on`"
_GENERATED = "Run `nestkey config attestation generated`."


@dataclass(frozen=True)
class Settings:
    """The settings that decide whether a client works. The defaults are a new key's."""

    compatibility: bool = False
    attestation: str | None = Attestation.SELF
    algorithms: tuple[str, ...] = tuple(BY_NAME)
    #: The first release has neither compatibility nor generated attestation.
    is_first_release: bool = False

    @property
    def makes_post_quantum(self) -> bool:
        return any(it.family != Family.CLASSICAL for it in map(BY_NAME.get, self.algorithms) if it)


@dataclass(frozen=True)
class Version:
    text: str

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.text)))


@dataclass(frozen=True)
class Client:
    name: str
    #: The names that its program goes by, and the option that prints its version.
    programs: tuple[str, ...]
    option: str
    is_affected: Callable[[Version, Settings], bool]
    problem: str
    advice: str


CLIENTS = (
    Client(
        "systemd-cryptenroll",
        ("systemd-cryptenroll",),
        "--version",
        lambda version, key: (249,) <= version.numbers < (256,) and not key.compatibility,
        "A disk that it enrols on a key with a PIN will never unlock with that key.",
        f"Run {_COMPATIBILITY} before you enrol a disk, and keep the disk's passphrase.",
    ),
    Client(
        "Firefox",
        ("firefox", "firefox-esr"),
        "--version",
        lambda version, key: (
            (version.numbers < (140,) or re.fullmatch(r"140\..*esr", version.text) is not None)
            and not key.compatibility
        ),
        "It falls back to U2F, which has no PIN and no passkeys.",
        f"Update it, or run {_COMPATIBILITY}.",
    ),
    Client(
        "OpenSSH",
        ("ssh",),
        "-V",
        lambda version, key: version.numbers < (10,) and key.attestation == Attestation.NONE,
        'With attestation `none`, its ssh-keygen fails with "invalid format".',
        _GENERATED,
    ),
    Client(
        "pam-u2f",
        ("pamu2fcfg",),
        "--version",
        lambda version, key: (
            version.numbers <= (1, 1, 0) and key.attestation in (Attestation.SELF, Attestation.NONE)
        ),
        "It refuses to register a key that has no attestation certificate.",
        _GENERATED,
    ),
    Client(
        "libfido2",
        ("fido2-token",),
        "-V",
        lambda _, key: key.makes_post_quantum,
        "Once the key holds a post-quantum passkey, fido2-token cannot list them all.",
        "List them with `nestkey passkeys list`.",
    ),
)


def check(settings: Settings) -> Iterator[Finding]:
    """A finding for each client that is installed."""
    for client in CLIENTS:
        found = filter(None, map(shutil.which, client.programs))
        for program in {os.path.realpath(path): path for path in found}.values():
            version = _version(program, client.option)
            if version is None:
                message = f"{program} did not tell its version."
                yield Finding(client.name, Level.WARNING, message, "See docs/interop.md.")
            elif client.is_affected(version, settings):
                message = f"Version {version.text}. {client.problem}"
                advice = client.advice
                if settings.is_first_release and "nestkey config" in advice:
                    advice += " That setting takes newer firmware, so update the key first."
                yield Finding(client.name, Level.WARNING, message, advice)
            else:
                message = f"Version {version.text} has no known problem with these settings."
                yield Finding(client.name, Level.OK, message)


def _version(program: str, option: str) -> Version | None:
    with suppress(OSError, subprocess.TimeoutExpired):
        ended = subprocess.run(
            [program, option],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_VERSION_SECONDS,
        )
        # A version starts a word, or follows "OpenSSH_". The 2 in "pamu2fcfg" does neither.
        found = re.search(rb"(?:^|[\s_])(\d+(\.\d+)*(esr)?)", ended.stdout + ended.stderr)
        if found and ended.returncode == 0:
            return Version(found[1].decode())
    return None

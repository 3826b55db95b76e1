"""Files of words, as the tool writes them and as people type them."""

import stat

import pytest
from mnemonic import Mnemonic

import backup_format
from backups import PUBLIC, SEED
from nestkey.backup import recovery
from nestkey.errors import Status

WORDS = Mnemonic("english").to_mnemonic(SEED).split()
NUMBERED = [f"{number}. {word}" for number, word in enumerate(WORDS, 1)]
SPARE = recovery.PublicKey(PUBLIC).as_file()


def test_words_are_new_private_alone_in_their_file_and_never_overwritten(nestkey, tmp_path):
    file = tmp_path / "words"
    made = nestkey("backup", "words", file, "--json")
    text = file.read_text()
    seed = bytes(Mnemonic("english").to_entropy(text.split()))
    assert len(seed) == 32 and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert made["fingerprint"] == backup_format.fingerprint(backup_format.public_key(seed)).hex()
    assert "never overwritten" in nestkey("backup", "words", file, "-y", status=Status.BAD_FILE)
    assert file.read_text() == text
    shown = nestkey("backup", "words", tmp_path / "more")
    more = (tmp_path / "more").read_text()
    assert more != text and " ".join(more.split()[:3]) not in shown


TYPED = {
    "plain": " ".join(WORDS),
    "capitals": " ".join(WORDS).upper(),
    "lines": "\r\n".join(word.title() for word in WORDS) + "\r\n\r\n",
    "commas": ", ".join(WORDS) + ".",
    "numbered": "\n".join(NUMBERED),
    "numbered tightly": " ".join(f"{number:02}){word}" for number, word in enumerate(WORDS, 1)),
    "numbered from 0": " ".join(f"{number}:{word}" for number, word in enumerate(WORDS)),
    "numbered lines": "\n".join(f"{n + 1}. {' '.join(WORDS[6 * n :][:6])}" for n in range(4)),
    "two columns": "\n".join(f"{NUMBERED[row]}\t{NUMBERED[row + 12]}" for row in range(12)),
    "a card": "nestkey-main: 24 words, 2031-05-17\n" + "\n".join(NUMBERED) + "\nKeep this safe!",
    "notes below": "\n".join(NUMBERED) + "\nThese 24 words were written on 5 May, and 31 December",
    "numbered headings": "My 24-word key\nCopy 1 - home, 5 March 2031\n" + "\n".join(NUMBERED),
    "a dated footer": "\n".join(NUMBERED) + "\n2031-12-01\nKeep safe",
    "a number forgotten": " ".join([*NUMBERED[:7], WORDS[7], *NUMBERED[8:]]),
    "numbers after": " ".join(f"{word} {number}" for number, word in enumerate(WORDS, 1)),
    "its fingerprint": "Key 57ab09c1\n" + "\n".join(NUMBERED) + "\nKey 3fa81c77",
    "labelled": "\n".join(f"Word {number}: {word}" for number, word in enumerate(WORDS, 1)),
    "bullets": "\n".join(f"• {word}" for word in WORDS),
    "pasted": "\u200b\xa0".join(WORDS),
    "four letters": " ".join(word[:4] for word in WORDS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_words_are_read_as_people_type_them(tmp_path, text, encoding):
    (tmp_path / "words").write_bytes(text.encode(encoding))
    assert recovery.read_private(tmp_path / "words").seed == SEED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spares_file_survives_an_editor(tmp_path, encoding):
    (tmp_path / "spare").write_bytes(SPARE.decode().replace("\n", " \r\n").encode(encoding))
    assert recovery.read_public(tmp_path / "spare").encoded == PUBLIC


def test_a_spares_file_survives_a_mail(tmp_path):
    quoted = "".join(f"> {line}\n" for line in SPARE.decode().splitlines())
    (tmp_path / "spare").write_text(f"You wrote:\n{quoted}\n-- \nSent from a phone\n")
    assert recovery.read_public(tmp_path / "spare").encoded == PUBLIC


def with_word(position, word):
    return " ".join([*WORDS[: position - 1], word, *WORDS[position:]]).encode()


BAD = {
    "word 7, 'elefant', is not in the list. The nearest is 'elegant'": with_word(7, "elefant"),
    "word 24, 'aband0n', is not in the list. The nearest is 'abandon'": with_word(24, "aband0n"),
    "word 1, 'zzzzzzzzzzzz', is not": b"z" * 60_000,
    "checksum is wrong": " ".join([WORDS[1], WORDS[0], *WORDS[2:]]).encode(),
    "'march' both have the number 5": " ".join(
        [*NUMBERED[:4], "5 act 5 March", *NUMBERED[5:]]
    ).encode(),
    "has several recovery keys": SPARE + recovery.PrivateKey(bytes(32)).public.as_file(),
    "word 9 is missing": " ".join(NUMBERED[:8] + NUMBERED[9:]).encode(),
    "word 7 is missing": " ".join(["Paper", *NUMBERED[:6], *NUMBERED[7:]]).encode(),
    "word 8 is missing": TYPED["two columns"].replace("\n8. ", "\n").encode(),
    "word 6 is missing, or has the wrong": TYPED["two columns"].replace("\n6.", "\n5.").encode(),
    "word 3, 'elefant', is": " ".join(
        [*NUMBERED[:2], "3. elefant", *NUMBERED[3:], "Written 3 March"]
    ).encode(),
    "word 24, 'elefant', is": " ".join([*NUMBERED[:23], "24. elefant These 24 words"]).encode(),
    "24 words, and this has 12": Mnemonic("english").to_mnemonic(bytes(16)).encode(),
    "24 words, and this has 25": " ".join([*WORDS, "zoo"]).encode(),
    "Remove any other text": " ".join(["Recovery words:", *WORDS]).encode(),
    "Save it as plain text": rb"{\rtf1\ansi " + " ".join(WORDS).encode() + b"}",
    "24 words, and this has 0": b"",
    "is a backup, and not a recovery key": backup_format.write([PUBLIC]),
    "is damaged": SPARE[:200] + SPARE[200:220].swapcase() + SPARE[220:],
    "Write it again": SPARE[:-100],
    "from a later nestkey": SPARE.replace(b"-v1", b"-v2"),
    "over 64 KiB": bytes(70_000),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_recovery_key_is_named_before_any_key_is_looked_for(nestkey, tmp_path, cause):
    (tmp_path / "file").write_bytes(BAD[cause])
    assert cause in nestkey("backup", "enable", tmp_path / "file", status=Status.BAD_FILE)


def test_the_same_key_twice_and_a_fourth_are_refused(nestkey, tmp_path):
    (words := tmp_path / "words").write_text(TYPED["plain"])
    (spare := tmp_path / "spare").write_bytes(SPARE)
    assert "the same recovery key" in nestkey("backup", "enable", words, spare, status=Status.USAGE)
    assert "at most 3" in nestkey("backup", "enable", *"abcd", status=Status.USAGE)

"""A recovery key as 24 words of BIP-39, read as people write them down."""

import re
import unicodedata
from bisect import bisect_right
from difflib import get_close_matches

from mnemonic import Mnemonic

COUNT = 24
_NUMBERS = range(1, COUNT + 1)
#: A word's first four letters tell it from all others, and metal plates have room for no more.
_ABBREVIATION = 4
#: A digit inside a word is a slip of the finger, and so is kept as a part of it.
_NUMBERED_WORD = re.compile(r"(?:(?<!\d)(\d{1,2})[\W_]{0,40})?([^\W\d_][^\W_]*)")
_LONGEST_SHOWN = 12
_ENGLISH = Mnemonic("english")


class BadWords(ValueError):
    """Its message says what to mend."""


def from_seed(seed: bytes) -> str:
    return _ENGLISH.to_mnemonic(seed)


def to_seed(text: str) -> bytes:
    found = _positions(text)
    miscount = f"a recovery key has {COUNT} words, and this has {len(found)}"
    try:
        words = [_known(word, position) for position, word in found]
    except BadWords as error:
        if len(found) > COUNT:
            raise BadWords(f"{error}. Remove any other text: {miscount}") from None
        raise
    if len(words) != COUNT:
        raise BadWords(miscount)
    try:
        return bytes(_ENGLISH.to_entropy(words))
    except ValueError:
        raise BadWords(
            "every word is in the list, but their checksum is wrong. A word has been mistaken for "
            "another, or they are out of order"
        ) from None


def _positions(text: str) -> list[tuple[int, str]]:
    """If the words have numbers, those give the order: a card may have several columns.

    Once all the numbers are there, any other text is a heading or a note.
    """
    plain = unicodedata.normalize("NFKC", text).casefold()
    visible = "".join(char for char in plain if unicodedata.category(char) != "Cf")
    found: list[tuple[str, str]] = _NUMBERED_WORD.findall(visible)
    numbered = [(int(number), word) for number, word in found if number]
    numbers = {number for number, _ in numbered}
    missing = [number for number in _NUMBERS if number not in numbers]
    if not missing:
        listed = _without_notes(numbered)
        return [(at, _choose([word for n, word in listed if n == at], at)) for at in _NUMBERS]
    if numbers == set(range(COUNT)) and len(found) == COUNT:
        return sorted(numbered)
    in_order = [(position, word) for position, (_, word) in enumerate(found, 1)]
    # A list with a number after each word, or that ends early, lacks only the last numbers.
    has_gap = missing != list(range(missing[0], COUNT + 1))
    is_list = len(missing) < COUNT // 4 or len(numbers) == len(found)
    if has_gap and is_list and not set(numbered) <= set(in_order):
        raise BadWords(f"word {missing[0]} is missing, or has the wrong number")
    return in_order


def _without_notes(numbered: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """The shortest run from a 1 to a 24 with every number in it, as rows and columns both give."""
    shortest, latest = numbered, dict[int, int]()
    starts = [-1]
    for end, (number, _) in enumerate(numbered):
        latest[number] = end
        if number == 1:
            starts.append(end)
        if number == COUNT:
            reach = min(latest.get(it, -1) for it in _NUMBERS)
            start = starts[bisect_right(starts, reach) - 1]
            if start >= 0 and end + 1 - start < len(shortest):
                shortest = numbered[start : end + 1]
    return shortest


def _choose(candidates: list[str], position: int) -> str:
    """A note can have a number too, as in "24 words" or "5 March"."""
    listed = sorted({whole for word in candidates if (whole := _listed(word))})
    if len(listed) > 1:
        both = f"'{listed[0]}' and '{listed[1]}'"
        raise BadWords(f"{both} both have the number {position}. Remove any other text")
    return listed[0] if listed else candidates[-1]


def _listed(word: str) -> str | None:
    whole = _ENGLISH.expand_word(word) if len(word) >= _ABBREVIATION else word
    return whole if whole in _ENGLISH.wordlist else None


def _known(word: str, position: int) -> str:
    if whole := _listed(word):
        return whole
    shown = word[:_LONGEST_SHOWN]
    [nearest] = get_close_matches(shown, _ENGLISH.wordlist, n=1, cutoff=0)
    raise BadWords(f"word {position}, '{shown}', is not in the list. The nearest is '{nearest}'")

"""The NFC block's rules and the reader's. tests/image shows them at work with a whole firmware."""

from contextlib import nullcontext

import pytest

from nestkey.emulator import CYCLES_PER_MS, Violation
from nestkey.emulator.chip.nfct import HLTA, REQA, frame_cycles
from nestkey.emulator.nfc import Fate, Reader
from nestkey.emulator.timers import Timers

ATS = "0578808000"


def poke(offset, value=1):
    return f"poke {0x4000_5000 + offset}, {value}"


def event(offset):
    return f"await {0x4000_5000 + offset}; {poke(offset, 0)}"


def pause(milliseconds):
    return f"ldr r4, ={milliseconds * 32_000}; 7: subs r4, #1; bne 7b"


def send(frame):
    words = bytes.fromhex(frame).ljust(8, b"\0")
    low, high = (int.from_bytes(words[at : at + 4], "little") for at in (0, 4))
    amount = poke(0x51C, 4 * len(frame))
    return f"poke 0x20000000, {low}; poke 0x20000004, {high}; {amount}; {poke(0x00C)}"


CRYSTAL = "poke 0x40000000, 1; await 0x40000100"
SET_UP = "; ".join(
    poke(*it)
    for it in {0x590: 0x08010203, 0x5A4: 0x20, 0x50C: 3, 0x510: 1 << 29, 0x514: 256}.items()
)
SENSE = f"{SET_UP}; {poke(0x008)}; {event(0x104)}"
ACTIVATE = f"{CRYSTAL}; {SENSE}; {pause(1)}; {poke(0x000)}"
JUST_SELECTED = f"{ACTIVATE}; {event(0x14C)}; {event(0x110)}; {event(0x118)}"
SELECTED = f"{JUST_SELECTED}; {poke(0x508, 0xFFFFF)}"
RECEIVE = f"{poke(0x01C)}; {event(0x118)}"
RATS = f"{SELECTED}; {RECEIVE}"
ACTIVE = f"{RATS}; {send(ATS)}; {event(0x110)}"

REFUSED = {
    "before it has sensed a field": f"{CRYSTAL}; {poke(0x000)}",
    "while its block has no power": f"{poke(0xFFC, 0)}; {SENSE}",
    "erratum 190": f"{CRYSTAL}; {SENSE}; {poke(0x000)}",
    "erratum 218": f"{poke(0x508, 0xFFFFF)}; {ACTIVATE}",
    "DMA during selection": f"{poke(0x200, 0x20)}; {ACTIVATE}",
    "activated without the crystal": f"{SENSE}; {pause(1)}; {poke(0x000)}",
    "in use without the crystal": f"{ACTIVATE}; poke 0x40000004, 1",
    "FIELDPRESENT is read": f"{SENSE}; peek 0x4000543C",
    "GOSLEEP while NFC is not activated": poke(0x028),
    "at 0x100, outside RAM": f"{SELECTED}; {poke(0x510, 0x100)}; {RECEIVE}",
    "MAXLEN at 300": f"{SELECTED}; {poke(0x514, 300)}; {RECEIVE}",
    "receives without parity": f"{SELECTED}; {poke(0x520, 5)}; {RECEIVE}",
    "no frame to answer": f"{SELECTED}; {send(ATS)}",
    "later than FRAMEDELAYMAX": f"{JUST_SELECTED}; {RECEIVE}; {pause(1)}; {send(ATS)}",
    "off the bit grid": f"{RATS}; {poke(0x50C, 0)}; {send(ATS)}",
    "other than whole bytes": f"{RATS}; {poke(0x518, 7)}; {send(ATS)}",
    "changed in RAM": f"{RATS}; {send(ATS)}; poke 0x20000000, 0",
    "receive while it sends": f"{RATS}; {send(ATS)}; {RECEIVE}",
    "cuts an NFC frame short": f"{RATS}; {send(ATS)}; {poke(0x028)}",
    "does not offer ISO-DEP": f"{ACTIVATE}; {poke(0x5A4, 0)}",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_the_block_would_not_tolerate_is_refused(boot, message):
    with pytest.raises(Violation, match=message):
        boot(REFUSED[message]).reader.tap()


def test_a_frame_goes_through_ram_and_the_count_includes_its_crc(boot):
    noted = "peek 0x40005524; note r0; peek 0x20000000; note r0"
    key = boot(f"{ACTIVE}; {RECEIVE}; {noted}; {send('029000')}")
    assert key.reader.tap()
    assert (key.reader.uid.hex(), key.reader.ats.hex()) == ("08010203", ATS)
    assert key.reader.transmit(b"\1\2\3") == b"\x90\0"
    assert key.notes == [8 * 6, 0x03020102]


def test_a_byte_takes_85_microseconds():
    longer = frame_cycles(bytes(200)) - frame_cycles(bytes(100))
    assert longer / CYCLES_PER_MS == pytest.approx(8.5, abs=0.01)


@pytest.mark.parametrize(
    ("frame", "fate", "status"),
    [(b"\2", Fate.DAMAGED, 1), (REQA, Fate.ARRIVES, 1), (bytes(255), Fate.ARRIVES, 8)],
    ids=["damaged", "with no CRC", "too long"],
)
def test_a_bad_frame_is_flagged_and_its_silence_is_an_error(boot, frame, fate, status):
    noted = f"{event(0x128)}; peek 0x4000540C; note r0; {event(0x11C)}; peek 0x40005404; note r0"
    key = boot(f"{ACTIVE}; {RECEIVE}; {noted}")
    key.reader.tap()
    key.reader.air.fate = lambda _: fate
    assert not key.reader.send_frame(frame)
    key.wait(1)
    assert key.notes == [status, 1]


@pytest.mark.parametrize("shortcut", [0, 0x20])
def test_only_the_shortcut_receives_while_flash_stalls_the_core(boot, shortcut):
    stall = "poke 0x4001E504, 2; poke 0x4001E518, 0x80000"
    first = f"{ACTIVE}; {RECEIVE}; {poke(0x200, shortcut)}; {send('f201')}"
    key = boot(f"{first}; {stall}; {event(0x110)}; {RECEIVE}; {send('029000')}")
    key.reader.tap()
    with nullcontext() if shortcut else pytest.raises(Violation, match="did not answer f201"):
        assert key.reader.transmit(b"\0") == b"\x90\0"


def test_a_halted_block_wakes_only_for_wupa(boot):
    key = boot(f"{ACTIVE}; {poke(0x508, 0x1000)}; {poke(0x028)}; {event(0x14C)}; mark 1")
    key.reader.tap()
    key.reader.activate(REQA)
    assert not key.notes
    key.reader.activate()
    assert key.notes == [1]


@pytest.mark.parametrize(("config", "halts"), [(2, True), (3, False)], ids=["on", "off"])
def test_collision_resolution_obeys_hlta_by_itself(boot, config, halts):
    then = f"{poke(0x508, 0x1000)}; {poke(0x59C, 2)}; {event(0x14C)}; mark 1"
    key = boot(f"{ACTIVE}; {poke(0x59C, config)}; {RECEIVE}; {then}")
    key.reader.tap()
    key.reader.send_frame(HLTA)
    key.reader.activate()
    assert key.notes == [1] * halts


def test_a_block_without_collision_resolution_is_not_found(boot):
    key = boot(f"{poke(0x59C, 3)}; {ACTIVE}")
    assert not key.reader.tap() and not any(it.from_key for it in key.reader.air.frames)


def test_losing_the_field_is_an_event_and_ends_the_exchange(boot):
    key = boot(f"{ACTIVE}; {event(0x108)}; peek 0x4000543C; note r0")
    key.reader.tap()
    key.reader.leave(after_ms=20)
    with pytest.raises(ConnectionResetError):
        key.reader.transmit(b"\0")
    key.wait(1)
    assert key.notes == [0]


def test_no_field_reaches_a_board_with_no_antenna_or_whose_pins_are_taken(boot):
    assert not boot(ACTIVE, board="nrf52840-dongle").reader.tap()
    key = boot(f"poke 0x4001E504, 1; poke 0x1000120C, 0xFFFFFFFE; {ACTIVE}")
    key.wait(1)
    assert not key.reader.tap()


class Scripted:
    """A card that gives these answers in turn, each at once or after the ms that come before it."""

    def __init__(self, *answers, ats=ATS, frame_size=256):
        self.cycles = self.deadline = 0
        self.timers = Timers(self)
        self.answers = ["0400", "0801020308", "20", ats, *answers]
        self.reader = Reader(self, self.timers, self.wait_until)
        self.reader.frame_size = frame_size
        self.begin_frame = self.set_field = lambda *_: None
        self.reader.tap()
        self.reader.air.frames.clear()

    def wait_until(self, condition, _):
        while not condition():
            self.cycles = self.timers.next
            self.timers.fire_due()
        return True

    def end_frame(self, frame, damaged):
        delay = self.answers.pop(0) if isinstance(self.answers[0], int) else 0
        if answer := bytes.fromhex(self.answers.pop(0)):
            self.timers.after(delay * CYCLES_PER_MS + 1, lambda: self.on_frame(answer))

    @property
    def heard(self):
        return [it.data.hex() for it in self.reader.air.frames if not it.from_key]


@pytest.mark.parametrize(
    ("message", "answers", "options"),
    [
        ("not as long as it says", [], {"ats": "0678808000"}),
        ("reserved value", [], {"ats": "057880f000"}),
        ("did not answer 0200 in 77 ms", [78, "029000"], {}),
        ("did not answer f202 in 155 ms", ["f202", 155, "029000"], {}),
        ("did not answer a3 in 77 ms", ["f202", "1290", 78, "0300"], {}),
        ("more time with f23c", ["f23c"], {}),
        ("17 bytes to a reader that takes 16", ["02" * 15], {"frame_size": 16}),
        ("wrong block number", ["039000"], {}),
        ("where an I-block was due", ["a2"], {}),
    ],
)
def test_what_a_reader_would_not_tolerate_is_refused(message, answers, options):
    with pytest.raises(Violation, match=message):
        Scripted(*answers, **options).reader.transmit(b"\0")


def test_the_reader_chains_both_ways_within_the_cards_frame_size_and_grants_time():
    card = Scripted("a2", 77, "f202", 154, "13aa", "02bb", ats="0570808000")
    assert card.reader.transmit(bytes(14)) == b"\xaa\xbb"
    assert card.heard == ["12" + "00" * 13, "0300", "f202", "a2"]


@pytest.mark.parametrize("fate", [Fate.DROPPED, Fate.DAMAGED])
@pytest.mark.parametrize(
    ("spoiled", "answers", "heard"),
    [
        (0, ["", "a3", "12aa", "03bb"], ["0200", "b2", "0200", "a3"]),
        (1, ["12aa", "12aa", "03bb"], ["0200", "b2", "a3"]),
        (2, ["12aa", "", "03bb"], ["0200", "a3", "a3"]),
        (3, ["12aa", "03bb", "03bb"], ["0200", "a3", "a3"]),
    ],
)
def test_the_reader_recovers_as_the_standard_says(fate, spoiled, answers, heard):
    card = Scripted(*answers)
    air = card.reader.air
    air.fate = lambda _: fate if len(air.frames) == spoiled + 1 else Fate.ARRIVES
    assert card.reader.transmit(b"\0") == b"\xaa\xbb"
    assert card.heard == heard


def test_an_answer_to_a_damaged_frame_is_refused():
    card = Scripted("029000")
    card.reader.air.fate = lambda _: Fate.DAMAGED
    with pytest.raises(Violation, match="answered a damaged frame"):
        card.reader.transmit(b"\0")

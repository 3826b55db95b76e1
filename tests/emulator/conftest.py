"""Small programs, built with rustc's assembler, that each show one rule of the model."""

import os
import shlex
import struct
import subprocess

import pytest

from dev.checkout import HARD_FLOAT, ensure_target
from nestkey.emulator import EmulatedKey
from nestkey.emulator.routine import Routines

CRATE = """
#![no_std]
#![no_main]
core::arch::global_asm!(include_str!("program.s"), options(raw));
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
"""

MACROS = r"""
.syntax unified
.fpu fpv4-sp-d16
.section .program, "ax"
.macro function name
    .global \name
    .thumb_func
\name:
.endm
.macro poke address, value
    ldr r0, =\address
    ldr r1, =\value
    str r1, [r0]
.endm
.macro peek address
    ldr r0, =\address
    ldr r0, [r0]
.endm
.macro await address
9:  peek \address
    cmp r0, #0
    beq 9b
.endm
@ Appends a register to the notes: a count and a list of words, at the top of RAM.
.macro note register
    ldr r3, =0x2000F000
    ldr r2, [r3]
    adds r2, #1
    str r2, [r3]
    str \register, [r3, r2, lsl #2]
.endm
.macro mark number
    movs r0, #\number
    note r0
.endm
"""

VECTORS = """
.word 0x20008000, start, 0, hard_fault
.fill 12, 4, 0
.rept 48
.word interrupt
.endr
"""
NOTES = 0xF000


@pytest.fixture(scope="session")
def assemble(tmp_path_factory):
    ensure_target(HARD_FLOAT)
    flags = shlex.split(os.environ.get("CARGO_TARGET_THUMBV7EM_NONE_EABIHF_RUSTFLAGS", ""))

    def assemble(source, origin=0):
        folder = tmp_path_factory.mktemp("program")
        (folder / "program.rs").write_text(CRATE)
        (folder / "program.s").write_text(f"{MACROS}\n{source}\n.ltorg\n")
        sections = f".text {origin} : {{ KEEP(*(.program)) }} /DISCARD/ : {{ *(.ARM.exidx*) }}"
        (folder / "link.x").write_text(f"SECTIONS {{ {sections} }}")
        link = ["-Clink-arg=-Tlink.x", "-Clink-arg=--nmagic", "-Clink-arg=--entry=0"]
        command = ["rustc", "--edition=2024", "--target", HARD_FLOAT, *flags, *link, "program.rs"]
        subprocess.run(command, cwd=folder, check=True)
        return folder / "program"

    return assemble


@pytest.fixture(scope="session")
def functions(assemble):
    return lambda source, **options: Routines(assemble(source, origin=0x100), **options)


class Program(EmulatedKey):
    @property
    def notes(self):
        (count,) = struct.unpack_from("<I", self.ram, NOTES)
        return list(struct.unpack_from(f"<{count}I", self.ram, NOTES + 4))

    def power_cycle(self):
        super().power_cycle()
        self.ram[NOTES : NOTES + 4] = bytes(4)


@pytest.fixture(scope="session")
def boot(assemble):
    """A key whose firmware runs `main` and sleeps. Every interrupt goes to `interrupt`."""

    def boot(main, interrupt="bx lr", hard_fault="b .", origin=0, **options):
        source = f"""{VECTORS}
            function start
            {main}
            8: wfi; b 8b
            function interrupt
            {interrupt}
            function hard_fault
            {hard_fault}"""
        key = Program(assemble(source, origin), auto_touch=False, **options)
        key.ram[NOTES : NOTES + 4] = bytes(4)
        return key

    return boot

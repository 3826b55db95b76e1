"""The commands of `./deploy.py`."""

from pathlib import Path
from typing import Annotated

import typer

from dev import build, checkout, checks, demo, fuzz, licences, npm, packages, release, sabotage
from nestkey import boards, cli
from nestkey.cli import flash as flashing
from nestkey.cli.terminal import YesOption

app = typer.Typer(
    cls=cli.PlainErrors,
    help="Build, try, flash and test nestkey. Each command sets up what it needs.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
passing_options_on = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": [],
}

BoardOption = Annotated[str, typer.Option(help=f"One of {', '.join(boards.names())}.")]


@app.command("demo")
def demo_command() -> None:
    """Boot the real image on the emulated chip, then register and log in with hybrid-87."""
    demo.run(build.build("nrf52840dk"))


@app.command("site", context_settings=passing_options_on)
def site_command(context: typer.Context) -> None:
    """Start the test site and a virtual key, and open a browser on them."""
    cli.app(["site", "--virtual-key", str(build.virtual_key()), *context.args], "nestkey")


@app.command("build")
def build_command(board: BoardOption) -> None:
    """Write a board's image to dist/."""
    elf = build.build(board)
    print(*sorted(elf.parent.glob(f"{elf.stem}.*")), sep="\n")


@app.command("flash")
def flash_command(
    board: BoardOption,
    locked: flashing.LockedOption = False,
    update_key: flashing.UpdateKeyOption = None,
    erase: flashing.EraseOption = False,
    device: flashing.DeviceOption = None,
    wait: flashing.WaitOption = flashing.WAIT_SECONDS,
    yes: YesOption = False,
) -> None:
    """Build and flash. Credentials are kept, unless --locked or --erase is given."""
    flashing.check_options(boards.load(board), locked, update_key, erase)
    file = build.locked(board) if locked else build.build(board)
    flashing.flash(file, board, locked, update_key, erase, device, wait, yes)


@app.command("test")
def test_command(
    stages: Annotated[
        list[checks.Stage] | None, typer.Argument(help="Only these stages.", show_default=False)
    ] = None,
) -> None:
    """Lint, and run the tests. The `release` stage runs only when it is named."""
    checks.run(stages or checks.USUAL_STAGES)


@app.command("bench")
def bench_command(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Only what CI checks.")] = False,
    record: Annotated[
        bool,
        typer.Option("--record", help="Make this the baseline, and rewrite the docs' figures."),
    ] = False,
) -> None:
    """Measure modelled cycles and RAM, beside other implementations'."""
    from dev.bench.run import run  # Only this command needs matplotlib, which loads slowly.

    run(quick, as_json, record)


@app.command("fuzz")
def fuzz_command(
    targets: Annotated[list[str] | None, typer.Argument(help="Only these targets.")] = None,
    seconds: Annotated[
        int | None, typer.Option(min=1, help="For each. By default, a short seeded pass.")
    ] = None,
) -> None:
    """Fuzz the parsers and the verifiers."""
    fuzz.run(targets or [], seconds)


@app.command("sabotage")
def sabotage_command(
    names: Annotated[list[str] | None, typer.Argument(help="Only these faults.")] = None,
) -> None:
    """Show that the security checks can fail, by breaking what each guards in a copy."""
    sabotage.run(names or [])


@app.command("release")
def release_command(
    output: Annotated[Path, typer.Option(help="The folder to write.")] = checkout.DIST / "release",
) -> None:
    """Write every board's files, with checksums and licences."""
    print(*release.write(output), sep="\n")


@app.command("packages")
def packages_command(
    output: Annotated[Path, typer.Option(help="The folder to write.")] = checkout.DIST / "packages",
) -> None:
    """Write the packages that websites install: for Python, JavaScript and Go."""
    print(*packages.write(output), sep="\n")


@app.command("js")
def js_command() -> None:
    """Build tools/js in place, for `npm test` and `npm run bench` there."""
    npm.build()


@app.command("licences")
def licences_command() -> None:
    """Rewrite the inventory in third_party/, after a change of dependencies."""
    licences.INVENTORY.write_text(licences.inventory(), "utf-8")


if __name__ == "__main__":
    app(prog_name="./deploy.py")

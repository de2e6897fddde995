"""What the commands print, and how they read values."""

import sys
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typer import Exit
from typer.core import TyperCommand

from flyloop.base.errors import InputError

if TYPE_CHECKING:
    from flyloop.runs.results import Run


class Command(TyperCommand):
    """A command that drops none of its options, and says how to go on when it is stopped."""

    def parse_args(self, context: Any, words: list[str]) -> list[str]:
        given = Counter(word.partition("=")[0] for word in words)
        for option in self.params:
            name = option.opts[0]
            if name.startswith("--") and given[name] > 1 and not option.multiple:
                raise InputError(f"{name} is given {given[name]} times, but takes one value.")
        return super().parse_args(context, words)

    def invoke(self, context: Any) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt as stop:
            print(f"flyloop: {stop}" if stop.args else "flyloop: stopped.", file=sys.stderr)
            raise Exit(130) from None


def parse_value(text: str) -> Any:
    """As TOML would read it, or else as text, so that `10ms` needs no quotes. `none` is no value."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return None if text.strip().lower() == "none" else text.strip()


def parse_pairs(option: str, pairs: Iterable[str] | None, parse: Callable[[str], Any] = parse_value) -> dict[str, Any]:
    settings = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} takes KEY=VALUE, not {pair!r}.")
        if key.strip() in settings:
            raise InputError(f"{option} gives {key.strip()} twice. Give it once.")
        settings[key.strip()] = parse(value)
    return settings


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Also says when numba compiles, which would otherwise look like a hang."""
    from numba.core import event
    from tqdm import tqdm

    class CompileNotice(event.Listener):
        is_given = False

        def on_start(self, compilation: Any) -> None:
            if not self.is_given:
                print(
                    "Compiling for this machine. That takes some seconds, and is done once.",
                    file=sys.stderr,
                    flush=True,
                )
            self.is_given = True

        def on_end(self, compilation: Any) -> None:
            pass

    bars: list[Any] = []

    def show(done: int, total: int) -> None:
        if not bars:
            shape = "{desc} {percentage:3.0f}% |{bar}| {elapsed}, {remaining} left"
            bars.append(tqdm(desc=title, total=total, initial=done, bar_format=shape, leave=False, disable=None))
        bars[0].update(done - bars[0].n)

    try:
        with event.install_listener("numba:compile", CompileNotice()):
            yield show
    finally:
        for bar in bars:
            bar.close()


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from flyloop.base.text import aligned, shown

    print(aligned([header, *([shown(value) for value in row] for row in rows)]))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        if "SHA-256" not in note:  # checksums are for the manifest
            print(note)


def print_summary(run: "Run") -> None:
    from flyloop.base.text import aligned, shown
    from flyloop.reports.single import alerts

    manifest, graph, study = run.manifest, run.manifest["graph"], run.manifest["experiment"]
    length = (f"{study['trials']} trials of " if "trials" in study else "") + run.clock.format(manifest["tick"])
    speed = f", at {manifest['times_real_time']:.3g}× real time" if "times_real_time" in manifest else ""
    control = f" ({study['control']})" if study.get("control") else ""
    print(
        f"{study['name']}{control} on {graph['name']} ({graph['neurons']:,} neurons), seed {manifest['seed']}: "
        f"{length}{speed}"
    )
    print(aligned([(f"  {name}", shown(value)) for name, value in run.summary.items()]))
    print_notes([*manifest["notes"], *alerts(manifest)])
    print(f"Report: {run.report}" if run.report.exists() else f"Results: {run.folder}")

"""What the commands print, and how they read values."""

import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from ..runs.results import Run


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
    from ..text import aligned, shown

    print(aligned([header, *([shown(value) for value in row] for row in rows)]))


def print_summary(run: "Run") -> None:
    from ..clock import format_ticks
    from ..reports.single import alerts
    from ..text import aligned, shown

    manifest, graph, study = run.manifest, run.manifest["graph"], run.manifest["experiment"]
    length = (f"{study['trials']} trials of " if "trials" in study else "") + format_ticks(manifest["tick"])
    speed = f", at {manifest['times_real_time']:.3g}× real time" if "times_real_time" in manifest else ""
    control = f" ({study['control']})" if study.get("control") else ""
    print(
        f"{study['name']}{control} on {graph['name']} ({graph['neurons']:,} neurons), seed {manifest['seed']}: "
        f"{length}{speed}"
    )
    print(aligned([(f"  {name}", shown(value)) for name, value in run.summary.items()]))
    for line in (*(note for note in manifest["notes"] if "SHA-256" not in note), *alerts(manifest)):
        print(line)
    print(f"Report: {run.report}" if run.report.exists() else f"Results: {run.folder}")

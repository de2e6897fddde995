"""The commands that simulate."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from flyloop.base.errors import FlyloopError, InputError, blame

from .console import parse_pairs, parse_value, print_notes, print_summary, print_table, progress_bar

Connectome = Annotated[str | None, Option(metavar="NAME|PATH", help="demo, a dataset, a folder or an edge list.")]
Seed = Annotated[int | None, Option(metavar="N")]
Length = Annotated[str | None, Option(metavar="TIME", help="Such as 2s or 500ms.")]
Backend = Annotated[str | None, Option(metavar="NAME", help="cpu, gpu or reference.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change any key, such as model.w_syn_mv=0.2.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder. By default one under runs/.")]
Silence = Annotated[list[str] | None, Option(metavar="SELECTION|FILE", help="Cells that nobody hears.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="By default, every core.")]


def _changes(settings: list[str] | None, **options: Any) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None}
    changes = parse_pairs("--set", settings)
    if twice := given.keys() & changes.keys():
        raise InputError(f"{min(twice)} is given both by its own option and by --set. Give it once.")
    return given | changes


def _selections(texts: list[str] | None) -> list[Any]:
    from flyloop.connectomes.selection import Selection

    return [Selection.of(text) for text in texts or ()]


def run(
    experiment: Annotated[str, Argument(help="A TOML file, or track, escape, feed, reflex or song.")] = "track",
    connectome: Connectome = None,
    seed: Seed = None,
    duration: Length = None,
    backend: Backend = None,
    control: Annotated[
        str | None, Option(metavar="NAME", help="open-loop, mirrored, shuffled, replay or bypass.")
    ] = None,
    silence: Silence = None,
    checkpoint_every: Annotated[
        str | None, Option(metavar="TIME", help="By default, once a minute of wall time.")
    ] = None,
    settings: Settings = None,
    out: Out = None,
    watch: Annotated[bool, Option("--watch", help="Show it in MuJoCo's viewer, in real time.")] = False,
    schedule: Annotated[bool, Option("--schedule", help="Print the schedule, and run nothing.")] = False,
) -> None:
    """Run a closed loop."""
    from flyloop.studies.experiment import Experiment

    changes = _changes(
        settings,
        connectome=connectome,
        seed=seed,
        duration=duration,
        backend=backend,
        control=control,
        checkpoint_every=checkpoint_every,
    )
    study = Experiment.load(experiment, **changes).with_silenced(_selections(silence))
    if schedule:
        with blame("body"):
            study.body.build(study.seed)  # which refuses a period that its physics cannot keep
        print(study.schedule)
        return
    with progress_bar(study.name) as progress:
        result = study.run(out, progress=progress, watch=watch)
    print_summary(result)


def resume(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Go on with a run that was stopped or killed."""
    from flyloop.runs import durable

    with progress_bar(folder.name) as progress:
        result = durable.resume(folder, progress=progress)
    print_summary(result)


def activate(
    study: Annotated[Path | None, Argument(help="A TOML file, for what the options cannot say.")] = None,
    connectome: Connectome = None,
    neurons: Annotated[
        list[str] | None, Option(metavar="SELECTION|FILE", help="Cells to drive. Repeat it for more groups.")
    ] = None,
    rate: Annotated[
        list[float] | None, Option(metavar="HZ", help="One for all groups, or one each. By default 150.")
    ] = None,
    onset: Length = None,
    offset: Length = None,
    pulse: Annotated[
        str | None, Option(metavar="TIME/TIME", help="A pulse train: 10ms/50ms is 10 ms on in every 50.")
    ] = None,
    silence: Silence = None,
    window: Annotated[
        list[str] | None, Option(metavar="NAME=START:STOP", help="Also give the rates in this window.")
    ] = None,
    trials: Annotated[int | None, Option(metavar="N", help="By default 30.")] = None,
    duration: Length = None,
    seed: Seed = None,
    backend: Backend = None,
    shiu: Annotated[bool, Option("--shiu", help="Also write shiu.parquet, in the columns of Shiu et al.")] = False,
    settings: Settings = None,
    workers: Workers = None,
    out: Out = None,
) -> None:
    """Drive some cells, silence others, and read everybody's rate over many trials."""
    from flyloop.studies.activation import Activation

    groups, rates = neurons or [], rate or [150.0]
    if not groups and (not study or rate or onset or offset or pulse):
        raise InputError("say which cells to drive, as in --neurons cell_type=LC10a,side=left.")
    if len(rates) not in (1, len(groups)):
        raise InputError(
            f"{len(rates)} rates do not fit {len(groups)} groups. Give one --rate, or one for each --neurons."
        )
    timing = _changes(None, onset=onset, offset=offset) | dict(
        zip(("pulse", "pulse_every"), pulse.split("/", 1) if pulse else (), strict=False)
    )
    drives = {
        f"neurons{k + 1 if k else ''}": {"cells": cells, "rate_hz": rates[k % len(rates)]} | timing
        for k, cells in enumerate(groups)
    }
    windows = parse_pairs(
        "--window", window, lambda text: dict(zip(("start", "stop"), text.split(":", 1), strict=False))
    )
    activation = Activation.load(study) if study else Activation(drives={})
    for key, own, added in (("drives", activation.drives, drives), ("windows", activation.windows, windows)):
        if twice := own.keys() & added.keys():
            raise InputError(f"{study} has {key}.{min(twice)} already. Change it with --set, or rename it.")
    activation = activation.with_settings(
        {"drives": activation.drives | drives, "windows": activation.windows | windows}
    )
    changes = _changes(
        settings,
        connectome=connectome,
        trials=trials,
        duration=duration,
        seed=seed,
        backend=backend,
        shiu_columns=shiu or None,
    )
    activation = activation.with_settings(changes).with_silenced(_selections(silence))
    with progress_bar("trials") as progress:
        result = activation.run(out, progress=progress, workers=workers)
    print_summary(result)


def sweep(
    study: Annotated[str, Argument(help="An experiment, or an activation study's TOML file.")] = "track",
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="An axis of the grid. A TOML list also does.")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="The seeds 0 to N-1.")] = None,
    controls: Annotated[
        str | None, Option(metavar="all|A,B", help="These controls, and the closed loop as their baseline.")
    ] = None,
    silence: Silence = None,
    silence_each: Annotated[
        str | None, Option(metavar="SELECTION|FILE", help="Silence these cells one by one.")
    ] = None,
    baseline: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="What each job is compared with.")] = None,
    connectome: Connectome = None,
    duration: Length = None,
    backend: Backend = None,
    settings: Settings = None,
    workers: Workers = None,
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers see these files.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Give the same one again to do what is missing.")] = None,
) -> None:
    """Run a grid of closed loops or activation studies, and gather them into one table."""
    from flyloop.runs import sweep as sweeping
    from flyloop.runs.folder import default_path
    from flyloop.studies.measures import NO_SPIKE

    changes = _changes(settings, connectome=connectome, duration=duration, backend=backend)
    grid = parse_pairs("--vary", vary, _parse_values)
    reference = parse_pairs("--baseline", baseline)
    for option, key, given in (("--seeds", "seed", seeds), ("--controls", "control", controls)):
        if given and key in grid.keys() | changes.keys():
            raise InputError(f"{option} sets {key}, which --vary or --set gives too. Give it once.")
    if twice := grid.keys() & changes.keys():
        raise InputError(f"{min(twice)} is both set and varied. Give it once.")
    # A key inside a table that is varied must be set anew in each job.
    inner = [key for key in changes if key.startswith(tuple(f"{varied}." for varied in grid))]
    grid |= {key: [changes.pop(key)] for key in inner}
    base = sweeping.load_study(study).with_settings(changes)
    if controls:
        chosen = _possible_controls(base) if controls == "all" else _parse_values(controls)
        grid["control"] = list(dict.fromkeys([None, *chosen]))
        reference = reference or {"control": None}
    if seeds:
        grid["seed"] = range(seeds)
    out = out or default_path(f"{base.name}-sweep")
    try:
        with progress_bar("jobs") as progress:
            result = sweeping.sweep(
                base,
                grid,
                out,
                silence=_selections(silence),
                silence_each=silence_each,
                baseline=reference or None,
                workers=workers,
                dask=dask,
                progress=progress,
            )
    except KeyboardInterrupt:
        raise KeyboardInterrupt(f"stopped. The same sweep, with --out {out}, does what is missing.") from None
    rows = result.results.to_pylist()
    failed = [row for row in rows if row["status"] != "completed"]
    if result.index["baseline"] and (differences := result.differences.to_pylist()):
        own = [row for row in differences if row["measure"].removesuffix(NO_SPIKE) in base.measures] or differences
        print_table(list(own[0]), (list(row.values()) for row in own[:40]))
    for row in failed[:5]:
        print(f"job {row['job']} failed: {row['error']}")
    print_notes(result.notes)
    print(f"{len(rows) - len(failed)} of {len(rows)} jobs completed, of which {result.reused} were reused.")
    print(f"Table: {out / 'results.csv'}\nReport: {out / 'report.html'}")
    raise Exit(1 if failed else 0)


def _possible_controls(experiment: Any) -> list[str]:
    """The controls that the experiment allows. It says why it leaves out the others."""
    from flyloop.loop.controls import CONTROLS

    experiment.with_settings({"control": None}).build()  # a fault of its own is no reason to leave out a control
    possible = []
    for control in CONTROLS:
        try:
            experiment.with_settings({"control": control}).build()
            possible.append(control)
        except FlyloopError as refusal:
            print(f"Left out: {refusal}")
    return possible


def _parse_values(text: str) -> list[Any]:
    if isinstance(values := parse_value(text), list):
        return [None if value == "none" else value for value in values]
    if len({each.partition("=")[0].strip() for each in text.split(",") if "=" in each}) > 1:
        raise InputError(
            f"--vary: cannot tell whether {text!r} is one selection or several. "
            """Write a TOML list, as in --vary 'silenced=["none", "cell_type=DNa02,side=left"]'."""
        )
    return [parse_value(each) for each in text.split(",")]

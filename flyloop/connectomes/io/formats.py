"""Tells from file names which format a folder or file is in, and which files belong to it."""

from pathlib import Path

import attrs

from flyloop.base.errors import InputError, MissingFileError, abridged

Files = dict[str, Path]  # by role


@attrs.frozen
class Format:
    """`importer` names a function of `importers`. A role's patterns go from best to worst."""

    importer: str
    required: dict[str, tuple[str, ...]]
    optional: dict[str, tuple[str, ...]] = attrs.field(factory=dict)


def _text(*stems: str) -> tuple[str, ...]:
    return tuple(f"{stem}{suffix}" for stem in stems for suffix in (".csv.gz", ".csv"))


def _any(stem: str) -> tuple[str, ...]:
    return tuple(f"{stem}{suffix}" for suffix in (".parquet", ".feather", ".[ct]sv", ".[ct]sv.gz"))


_CODEX_NEURONS = {"neurons": _text("neurons")}
_CODEX_TYPES = {"classification": _text("classification"), "cell_types": _text("consolidated_cell_types")}
FORMATS = (
    Format(
        "shiu",
        {"edges": ("*[cC]onnectivity_*.parquet",), "listed": ("*[cC]ompleteness_*.csv",)},
        _CODEX_NEURONS | _CODEX_TYPES,
    ),
    Format(
        "malecns",
        {
            "edges": ("connectome-weights-*.feather",),
            "neurons": ("body-annotations-*.feather",),
            "transmitters": ("body-neurotransmitters-*.feather",),
        },
    ),
    Format("codex", {"edges": _text("connections", "connections_*")} | _CODEX_NEURONS, _CODEX_TYPES),
    Format("banc", {"edges": ("banc_*_edgelist*.feather",), "neurons": ("banc_*_meta.feather",)}),
    Format(
        "edge_list", {"edges": _text("traced-connections", "traced-*-connections"), "neurons": _text("traced-neurons")}
    ),
    Format("edge_list", {"edges": _any("edges")}, {"neurons": _any("neurons")}),
)


def recognise(path: Path) -> tuple[str, Files]:
    """The importer and the files for a folder, or for one edge file and those that go with it."""
    if not path.exists():
        raise MissingFileError(f"there is no file or folder {path}.")
    folder, incomplete = path if path.is_dir() else path.parent, ""
    for format in FORMATS:
        patterns = format.required["edges"]
        edges = _best(folder, patterns) if path.is_dir() else path if any(map(path.match, patterns)) else None
        if edges:
            others = {role: names for role, names in (format.required | format.optional).items() if role != "edges"}
            files = {role: file for role, names in others.items() if (file := _best(folder, names, like=edges))}
            if missing := [names[0] for role, names in others.items() if role in format.required and role not in files]:
                incomplete = incomplete or f"{folder} has {edges.name}, but lacks {' and '.join(missing)}."
            else:
                return format.importer, {"edges": edges} | files
    if path.is_file():
        return "edge_list", {"edges": path}
    examples = abridged(format.required["edges"][0] for format in FORMATS)
    raise MissingFileError(incomplete or f"{folder} holds no known edge file ({examples}). Name the file itself.")


def _best(folder: Path, patterns: tuple[str, ...], like: Path | None = None) -> Path | None:
    for pattern in patterns:
        found = sorted(folder.glob(pattern))
        if like and len(found) > 1:  # Shiu's folder holds two releases
            found = [
                file for file in found if file.stem.lower().replace("completeness", "connectivity") == like.stem.lower()
            ] or found
        if len(found) > 1:
            raise InputError(f"{folder} holds {abridged(file.name for file in found)}. Name the one to load.")
        if found:
            return found[0]
    return None

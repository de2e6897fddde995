"""Each condition of a sweep against its baseline."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flyloop.studies.measures import gathered, wrapped

Row = Mapping[str, Any]  # one job of a sweep's results


def measures_of(rows: Sequence[Row], keys: Iterable[str]) -> list[str]:
    """The names of the measures among the columns of a sweep's `rows`, whose grid has these `keys`."""
    others = {*keys, "status", "results_digest", "error", "job"}
    return list(dict.fromkeys(name for row in rows for name in row if name not in others))


def paired_differences(
    rows: list[dict], keys: list[str], baseline: Mapping[str, Any], angles: Mapping[str, float]
) -> list[dict]:
    """A row for each condition and measure. Pairs share a seed, and so their noise. The interval is Student's, at 95%.

    Args:
        rows: The sweep's results.
        keys: Those of its grid.
        baseline: The values of some keys.
        angles: The full turn of each measure that is an angle, whose differences go the short way round.
    """
    measures = measures_of(rows, keys)
    table = []
    for condition, pairs in _pairs_by_condition(rows, keys, baseline).items():
        for measure in measures:
            differences = _differences(pairs, measure, angles.get(measure))
            table.append(json.loads(condition) | {"measure": measure} | _estimate(differences))
    return table


def _pairs_by_condition(rows: list[dict], keys: list[str], baseline: Row) -> dict[str, list[tuple[Row, Row]]]:
    """Each job that is not at the baseline with its partner that is. A condition is the JSON of all keys but seed."""

    def point_of(row: Row, among: list[str]) -> str:
        return json.dumps({key: row[key] for key in among})

    keys_but_seed = [key for key in keys if key != "seed"]
    by_point = {point_of(row, keys): row for row in rows}
    pairs: dict[str, list[tuple[Row, Row]]] = defaultdict(list)
    for row in rows:
        partner = by_point[point_of({**row, **baseline}, keys)]
        if partner is not row:
            pairs[point_of(row, keys_but_seed)].append((row, partner))
    return pairs


def _differences(pairs: list[tuple[Row, Row]], measure: str, full_turn: float | None) -> np.ndarray:
    """The difference within each pair in which both jobs have a value."""
    values = np.array([(row.get(measure), partner.get(measure)) for row, partner in pairs], float)
    is_complete = ~np.isnan(values).any(axis=1)
    own, at_baseline = values[is_complete].T
    differences = own - at_baseline
    if len(differences) and full_turn is not None:
        return gathered(wrapped(differences, full_turn), full_turn)
    return differences


def _estimate(differences: np.ndarray) -> dict[str, Any]:
    from scipy.special import stdtrit

    n_pairs = len(differences)
    estimate: dict[str, Any] = {"pairs": n_pairs, "difference": None, "ci_low": None, "ci_high": None}
    if n_pairs == 0:
        return estimate
    mean = float(differences.mean())
    estimate["difference"] = mean
    if n_pairs > 1:
        t_quantile = stdtrit(n_pairs - 1, 0.975)
        half_width = float(t_quantile * differences.std(ddof=1) / math.sqrt(n_pairs))
        estimate |= {"ci_low": mean - half_width, "ci_high": mean + half_width}
    return estimate

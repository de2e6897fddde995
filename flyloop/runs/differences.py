"""Each condition of a sweep against its baseline."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flyloop.studies.measures import gathered, wrapped


def measures_of(rows: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> list[str]:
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
    from scipy.special import stdtrit

    def place(row: Mapping[str, Any], among: Iterable[str]) -> str:
        return json.dumps({key: row[key] for key in among})

    by_point, pairs = {place(row, keys): row for row in rows}, defaultdict(list)
    for row in rows:
        if (partner := by_point[place(row | dict(baseline), keys)]) is not row:
            pairs[place(row, (key for key in keys if key != "seed"))].append((row, partner))
    table = []
    for (condition, both), measure in itertools.product(pairs.items(), measures_of(rows, keys)):
        values = np.array([(row.get(measure), partner.get(measure)) for row, partner in both], float)
        values = values[~np.isnan(values).any(axis=1)]
        n, change = len(values), values[:, 0] - values[:, 1]
        if n and measure in angles:
            change = gathered(wrapped(change, angles[measure]), angles[measure])
        mean = float(change.mean()) if n else None
        interval = dict.fromkeys(("ci_low", "ci_high"))
        if n > 1:
            reach = float(stdtrit(n - 1, 0.975) * change.std(ddof=1) / math.sqrt(n))
            interval = {"ci_low": float(change.mean()) - reach, "ci_high": float(change.mean()) + reach}
        table.append(json.loads(condition) | {"measure": measure, "pairs": n, "difference": mean} | interval)
    return table

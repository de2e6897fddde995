"""The sugar experiment of Shiu et al. 2024 on FlyWire v630, beside their published figures.

With --theirs, their own results file for 100 Hz is also compared, cell by cell.
"""

import numpy as np
import pandas as pd

from flyloop import activate

_ENDINGS = """624963786 630233916 637568838 638202345 617000768 630797113 632889389 621754367 621502051 640649691
639332736 616885538 639198653 620900446 617937543 632425919 633143833 612670570 628853239 629176663 611875570"""
SUGAR, MN9, TRIALS = [int(f"720575940{ending}") for ending in _ENDINGS.split()], 720575940660219265, 30
PUBLISHED = {
    100: {"mn9_hz": 67.0, "cells": 404, "spikes": 289_073},
    200: {"mn9_hz": 93.3, "cells": 448, "spikes": 511_566},
}


def figures(spikes):
    """From a table in their columns, of 30 trials of 1 s."""
    mn9_hz = round(float((spikes.flywire_id == MN9).sum()) / TRIALS, 1)
    return {"mn9_hz": mn9_hz, "cells": spikes.flywire_id.nunique(), "spikes": len(spikes)}


def disagreement(one, other):
    """How far apart the rates of cells over 1 Hz are, as the root mean square in standard errors. Chance gives 1."""
    cells, counts = np.union1d(one.flywire_id, other.flywire_id), []
    for spikes in (one, other):
        counts.append(pd.crosstab(spikes.flywire_id, spikes.trial).reindex(cells, fill_value=0))
    means, error = (
        [each.mean(axis=1) for each in counts],
        np.sqrt(sum(each.var(axis=1) / each.shape[1] for each in counts)),
    )
    return float(np.sqrt((((means[0] - means[1]) / error)[means[0] + means[1] > 2] ** 2).mean()))


if __name__ == "__main__":
    from common import options

    given = options(__doc__, connectome="flywire-630", theirs=None)
    for rate_hz, published in PUBLISHED.items():
        ours = activate(given.connectome, SUGAR, rate_hz=rate_hz, trials=TRIALS, shiu_columns=True).to_pandas("shiu")
        print(f"{rate_hz} Hz\n  published {published}\n  here      {figures(ours)}")
        if given.theirs and rate_hz == 100:
            print(
                f"  rates differ by {disagreement(ours, pd.read_parquet(given.theirs)):.2f} standard errors; chance "
                "gives 1"
            )

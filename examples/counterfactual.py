"""The same fly at the same instant, with and without its left DNa02."""

import numpy as np
from common import options, panels, save

from flyloop import Experiment, Silence


def path(loop, until):
    """Where the fly and the target are, every 10 ms."""
    rows = []
    while loop.tick < until:
        loop.advance_to(loop.tick + 100)
        rows.append([loop.observe(name) for name in ("x_mm", "y_mm", "target_x_mm", "target_y_mm")])
    return np.array(rows).T


given = options(__doc__)
loop = Experiment.load("track", connectome=given.connectome).build()
before, silence = path(loop, 1000), Silence(at="0.1s", cells="cell_type=DNa02,side=left")
outcome = loop.counterfactual(silence, until=10_000)
print(f"Silenced at tick 1000. The body parts at {outcome.body_parts_at}, and the spikes at {outcome.spikes_part_at}.")

axes = panels()
for label, future in {"intact": loop.fork(), "left DNa02 silenced at 0.1 s": loop.fork(silence)}.items():
    whole = np.hstack([before, path(future, 30_000)])
    axes.plot(*whole[:2], label=label)
axes.plot(*whole[2:], "k:", label="target")
axes.set(xlabel="x (mm)", ylabel="y (mm)")
axes.axis("equal")
axes.legend()
save(given.out / "counterfactual.png")

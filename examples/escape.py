"""Escape from a looming sphere, standing and walking, from both sides; and its controls."""

from common import curves, options, panels, save

from flyloop import Experiment, sweep

given = options(__doc__)
RATIO, RECEDING = "body.arena.objects.0.radius_over_speed_ms", "body.arena.objects.0.receding"
grid = {
    RATIO: [10, 20, 40, 80],
    RECEDING: [False, True],
    "silenced": [None, "cell_type=DNp01"],
    "body.drive": [[0, 0], [1, 1]],
    "seed": range(given.seeds),
}
table = sweep(Experiment.load("escape", connectome=given.connectome), grid, given.out / "escape").to_pandas()
table["jumped"] = table.height_before_contact_mm > 1.3
table["lead_ms"] = (1 - table.giant_fibre_first_s) * 1000
print(table.groupby([RECEDING, "silenced"]).jumped.agg(["sum", "count"]))
intact = table[~table[RECEDING] & (table.silenced == "none")]
print(intact.groupby(RATIO).lead_ms.agg(["min", "mean"]).round())

curves(axes := panels(), intact, RATIO, "lead_ms", by="body.drive")
axes.set(xlabel="radius / speed (ms)", ylabel="DNp01's first spike before contact (ms)")
save(given.out / "escape.png")

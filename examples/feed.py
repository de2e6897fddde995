"""The fly stops on sugar, unless it is bitter too. A graph without this pathway will walk on."""

from common import curves, options, panels, save

from flyloop import Experiment, sweep

given = options(__doc__)
BITTER, PLACE = "body.arena.objects.0.bitter", "body.arena.objects.0.position_mm"
grid = {
    BITTER: [0, 0.01, 0.03, 0.1, 1],
    PLACE: [[12, 2], [12, -2]],
    "control": [None, "open-loop", "shuffled"],
    "seed": range(given.seeds),
}
table = sweep(Experiment.load("feed", connectome=given.connectome), grid, given.out / "feed").to_pandas()
print(table.groupby(["control", BITTER])[["mn9_hz", "proboscis_extension", "walked_mm"]].mean().round(2))

curves(axes := panels(), table, BITTER, "walked_mm", by="control")
axes.set_xscale("symlog", linthresh=0.01)
axes.set(xlabel="bitter in the sugar", ylabel="walked in 2 s (mm)")
save(given.out / "feed.png")

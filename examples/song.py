"""Cells that resonate at 28 Hz turn the fly towards pulses at that rate, on either side, and not towards others."""

from common import curves, options, panels, save

from flyloop import Experiment, sweep

given, RATE = options(__doc__, seeds=2), "body.arena.objects.0.pulse_hz"  # a seed only picks the side
grid = {
    RATE: [14, 20, 24, 26, 28, 30, 32, 40, 56],
    "control": [None, "open-loop", "mirrored"],
    "seed": range(given.seeds),
}
table = sweep(Experiment.load("song", connectome=given.connectome), grid, given.out / "song").to_pandas()
print(table.groupby(["control", RATE]).bearing_error_deg.mean().unstack(0).round(1))

curves(axes := panels(), table, RATE, "bearing_error_deg", by="control")
axes.set(xlabel="pulse rate (Hz)", ylabel="bearing error in the last second (°)")
save(given.out / "song.png")

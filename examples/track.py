"""Tracking and its five controls, with the target on both sides."""

from common import options, panels, save

from flyloop import Experiment, Run, sweep

given = options(__doc__, seeds=16)
grid = {"control": [None, "open-loop", "mirrored", "shuffled", "replay", "bypass"], "seed": range(given.seeds)}
result = sweep(Experiment.load("track", connectome=given.connectome), grid, given.out / "track")
table = result.to_pandas().replace({"control": {"none": "closed loop"}})
columns = {"bearing_error_deg": ["mean", "max"], "readout_left_hz": "mean", "readout_right_hz": "mean"}
print(table.groupby("control", sort=False).agg(columns).round(1).to_string())

paths, errors = panels(2)
for row in table[table.seed == 0].itertuples():
    signals = Run(result.folder / "jobs" / row.job).to_pandas("signals")
    paths.plot(signals.x_mm, signals.y_mm, label=row.control)
    errors.plot((rows := table[table.control == row.control]).bearing_error_deg, rows.control, "o", alpha=0.5)
paths.plot(signals.target_x_mm, signals.target_y_mm, "k:", label="target")
paths.set(xlabel="x (mm)", ylabel="y (mm)", title="Seed 0, from above")
paths.axis("equal")
paths.legend(fontsize=8)
errors.set(xlabel="bearing error in the last 2 s (°)", title=f"{given.seeds} seeds")
save(given.out / "track.png")

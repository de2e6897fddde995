"""A spiking circuit balances an MJCF pendulum, until the delay around the loop grows too long."""

from common import curves, options, panels, save

from flyloop import Experiment, sweep

given, LATENCY = options(__doc__), "decoders.muscle.latency"
experiment = Experiment.load("reflex", connectome=given.connectome)
latencies = [f"{ms}ms" for ms in (0, 20, 40, 60, 80, 120, 160)]
grid = {LATENCY: latencies, "control": [None, "open-loop", "mirrored"], "seed": range(given.seeds)}
table = sweep(experiment, grid, given.out / "reflex").to_pandas()
schedules = {latency: experiment.with_settings({LATENCY: latency}).schedule for latency in latencies}
table["delay_ms"] = [schedules[latency].loop_delay("lean_left", "muscle")[1] / 10 for latency in table[LATENCY]]
print(table.groupby(["control", "delay_ms"]).lean_deg.mean().unstack(0).round(1))

curves(axes := panels(), table, "delay_ms", "lean_deg", by="control")
axes.set(xlabel="greatest delay around the loop, without the brain's (ms)", ylabel="mean lean (°)", yscale="log")
save(given.out / "reflex.png")

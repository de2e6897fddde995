"""NeuroMechFly's gait and speed here, beside flygym's own turning controller. Needs the flygym extra."""

import time

import numpy as np
from flyloop.bodies import NeuroMechFly

DRIVES = [(1.0, 1.0), (0.6, 0.6), (0.4, 1.2), (1.2, 0.4)]
STEP_MS, SETTLE_STEPS, STEPS = 83, 4, 12


def gait_of(walk_a_step):
    """Speed in mm/s, turn rate in °/s, height in mm, and × real time. `walk_a_step` gives a list of poses."""
    for _ in range(SETTLE_STEPS):
        walk_a_step()
    started = time.perf_counter()
    poses = np.array([walk_a_step() for _ in range(STEPS + 1)])
    speed_up = len(poses) * STEP_MS * 1e-3 / (time.perf_counter() - started)
    (x, y, _, heading), step_s = poses[:, -1].T, STEP_MS * 1e-3
    turn = np.degrees(np.diff(np.unwrap(heading)).mean())
    return np.hypot(np.diff(x), np.diff(y)).mean() / step_s, turn / step_s, poses[..., 2].mean(), speed_up


def ours(drive):
    body, commands = NeuroMechFly().build(0), np.array([*drive, 0, 0])

    def pose_after_a_millisecond():
        body.advance(commands, 1)
        return [body.observe(name) for name in ("x_mm", "y_mm", "z_mm", "heading_rad")]

    return gait_of(lambda: [pose_after_a_millisecond() for _ in range(STEP_MS)])


def flygyms(drive):
    from flygym import Simulation
    from flygym.compose import FlatGroundWorld
    from flygym.utils.math import Rotation3D
    from flygym_demo import complex_terrain as demo

    world = FlatGroundWorld()
    world.add_fly(fly := demo.make_locomotion_fly(), (0, 0, 0.5), Rotation3D("quat", (1, 0, 0, 0)))
    simulation = Simulation(world)
    controller = demo.HybridTurningController(timestep=simulation.timestep)
    simulation.warmup()
    thorax = simulation.mj_data.body(f"{fly.name}/c_thorax")

    def pose_after_a_millisecond():
        for _ in range(10):
            action = controller.step(np.array(drive), demo.HybridControllerObservation.from_sim(simulation, fly.name))
            demo.apply_locomotion_action(simulation, fly.name, action)
            simulation.step()
        return [*thorax.xpos, np.arctan2(thorax.xmat[3], thorax.xmat[0])]

    return gait_of(lambda: [pose_after_a_millisecond() for _ in range(STEP_MS)])


if __name__ == "__main__":
    print("drive        mm/s         °/s            height, mm   × real time   (flyloop / flygym)")
    for drive in DRIVES:
        pairs = list(zip(ours(drive), flygyms(drive), strict=True))
        print(
            drive,
            *(f"{own:7.3g} / {theirs:<7.3g}" for own, theirs in pairs),
            f"{pairs[3][0] / pairs[3][1]:.0f}× faster",
        )

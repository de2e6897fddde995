"""A video of a finished run, from its replayed body."""

from pathlib import Path

from flyloop.base.errors import InputError, needs_extra
from flyloop.base.state import replacing
from flyloop.ports.abilities import Renderable
from flyloop.runs.replay import Replay
from flyloop.runs.results import Run

FRAMES_PER_S = 30


def write_video(folder: str | Path, *, speed: float = 1.0) -> Path:
    """Write video.mp4 into a run's `folder`, and return its path. A `speed` of 1 is real time, and less is slower."""
    with needs_extra("video"):
        import imageio_ffmpeg
    if not 0.001 <= speed <= 1000:
        raise InputError(f"speed must be from 0.001 to 1000, not {speed}.")
    run = Run(folder, partial=True)
    replay = Replay(run)
    if not isinstance(replay.body, Renderable):
        raise InputError("this run's body cannot be drawn.")
    height, width, _ = replay.body.render().shape
    ticks_per_frame = float(run.clock.ticks_per_s) * speed / FRAMES_PER_S
    n_frames = int(run.manifest["tick"] / ticks_per_frame) + 1
    path = run.folder / "video.mp4"
    with replacing(path) as draft:
        writer = imageio_ffmpeg.write_frames(draft, (width, height), fps=FRAMES_PER_S, quality=7, macro_block_size=2)
        writer.send(None)  # which starts ffmpeg
        for _ in replay.at(round(frame * ticks_per_frame) for frame in range(n_frames)):
            writer.send(replay.body.render())
        writer.close()
    return path

"""One simulated scene under both releases, filmed side by side."""

import io
import math
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from PIL import Image, ImageOps

from robot_flywheel.episodes.episode import Pictures
from robot_flywheel.episodes.video import CLIP_ENCODING
from robot_flywheel.episodes.video_encoding import VideoEncoder
from robot_flywheel.errors import Unsupported
from robot_flywheel.report.content import Film, Replay
from robot_flywheel.sim.cell import Attempt
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.simulators.simulator import MakePolicy, Simulator

_SIZE = (400, 300)
_MOST_FPS, _MOST_PICTURES = 12, 48
"""An environment may take a tenth of a second to render each."""
_BETWEEN = np.full((_SIZE[1], 4, 3), 255, np.uint8)


def replay(
    simulator: Simulator,
    scene: Scenes,
    policies: Sequence[MakePolicy],
    caption: str,
    ran: Sequence[Attempt] = (),
) -> Replay:
    """`policies` are the incumbent and the candidate. The outcomes are those of the filmed runs.

    Their lengths decide which steps are drawn, so each runs first, unless `ran` has its attempt.
    """
    lengths = [
        len(one.episode) for one in ran or [simulator.rollout(p)(scene)[0] for p in policies]
    ]
    fps = simulator.channels.fps
    every = math.ceil(max(fps / _MOST_FPS, max(lengths) / _MOST_PICTURES))
    steps = np.arange(0, max(lengths) + every - 1, every)
    old, new = (
        _take(simulator, scene, policy, np.minimum(steps, length - 1).tolist())
        for policy, length in zip(policies, lengths, strict=True)
    )
    pictures = [np.hstack([a, _BETWEEN, b]) for a, b in zip(old[1], new[1], strict=True)]
    height, width, _ = pictures[0].shape
    video = VideoEncoder(height, width, fps / every, "yuv420p", CLIP_ENCODING)
    for picture in pictures:
        video.add(picture)
    video.hold(math.ceil(fps / every))
    modes = [_mode(simulator, attempt) for attempt, _ in (old, new)]
    return Replay(Film(jpeg(pictures[-1]), video.finish()), modes[0], modes[1], caption)


def jpeg(picture: Pictures) -> bytes:
    Image.fromarray(picture).save(still := io.BytesIO(), "jpeg", quality=85)
    return still.getvalue()


def _take(
    simulator: Simulator, scene: Scenes, policy: MakePolicy, steps: Sequence[int]
) -> tuple[Attempt, list[Pictures]]:
    drawn, clock = dict[int, Pictures](), count()

    def view(draw: Callable[[], Pictures]) -> None:
        if (step := next(clock)) in steps:
            picture = Image.fromarray(draw())
            drawn[step] = np.asarray(ImageOps.pad(picture, _SIZE))

    (attempt,) = simulator.viewed(policy, view)(scene)
    if not drawn:
        raise Unsupported(f"{simulator.name} does not render.")
    return attempt, [drawn[min(step, max(drawn))] for step in steps]


def _mode(simulator: Simulator, attempt: Attempt) -> str | None:
    return None if attempt.success else simulator.failure_mode(attempt) or ""

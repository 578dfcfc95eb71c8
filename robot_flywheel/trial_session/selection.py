"""Selecting a trial on a robot. A selection lasts until the robot starts the trial."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from robot_flywheel.errors import FlywheelError
from robot_flywheel.store.base import Conflict, Missing, Store
from robot_flywheel.store.selection import (
    BEAT_S,
    Reply,
    Selection,
    Trial,
    read_or_blank,
    reply_key,
    selection_key,
)


def state_of(store: Store, robot: str, token: str) -> str | None:
    """What the robot last said of that selection."""
    reply, _ = read_or_blank(store, reply_key(robot), Reply)
    return reply.state if token and reply.token == token else None


def run_on(
    store: Store, robot: str, trial: Trial, wait_s: float, when_ready: Callable[[], None]
) -> None:
    """Returns once the robot has started the trial. However it ends, nothing stays selected."""
    key, deadline, announced = selection_key(robot), time.monotonic() + wait_s, False
    tag = None
    with suppress(Missing):
        _, tag = store.read(key)
    try:
        for beat in count(1):
            tag = store.swap(key, Selection(trial=trial, beat=beat).model_dump_json().encode(), tag)
            time.sleep(BEAT_S)
            state = state_of(store, robot, trial.token)
            if state == "started":
                return
            if state == "refused":
                raise FlywheelError(
                    f"{robot} cannot run one of the plan's policies. Its log says why; since that "
                    "names the release, have somebody read it who does not judge the trials."
                )
            if state == "ready" and not announced:
                when_ready()
                announced = True
            if time.monotonic() > deadline:
                cause = "was not started" if announced else "did not answer"
                raise FlywheelError(
                    f"{robot} {cause} within {wait_s:g} s, so nothing is selected now. Check that "
                    f"its program runs Robot({store.locate()!r}, {robot!r}) from this version of "
                    "robot-flywheel, then run `flywheel trial` again."
                )
    except Conflict:
        raise FlywheelError(
            f"Another `flywheel trial` has selected a trial on {robot}. Run one at a time."
        ) from None
    finally:
        with suppress(FlywheelError, OSError):  # it lapses by itself too
            standing, tag = read_or_blank(store, key, Selection)
            if standing.trial == trial:
                store.swap(key, Selection().model_dump_json().encode(), tag)

"""Supervised trials: a blind plan goes to the site, and its sheet comes back filled in."""

import hashlib
import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.sheets import Row, read_sheet, write_sheet
from robot_flywheel.errors import InputError, choices
from robot_flywheel.evaluation.order import evened_out, looks_sorted
from robot_flywheel.evaluation.words import succeeded
from robot_flywheel.schema import Frozen

TRIAL_SHEET = "trials.csv"
ARMS_FILE = "arms.json"

_CODE_LETTERS = list("bcdfghjkmnpqrstwxz")
_README = f"""\
# Trials

Run the rows of `{TRIAL_SHEET}` in order. For each, set up the scene, run the policy with that
code, and write `success` or `failure` under `outcome`. Rows that share a scene start from the
same conditions; every other scene is new.

- A trial that was aborted, timed out or needed a takeover is a failure. Do not run it again.
- Skip nothing: the count stops at the first trial with no outcome.
- Put the sheet in `inbox/outcomes/` whenever you like, even part-filled. You may be able to stop
  early. Go on in the same sheet: a later copy corrects an earlier one.
- `{ARMS_FILE}` tells the robot which release each code means. Whoever sets up or judges the
  trials must not read it.
"""


class PlannedScene(Frozen):
    name: str = Field(description="Used by no other plan.")
    order: tuple[str, ...] = Field(description="The arms' codes, in the order they run.")


class TrialPlan(Frozen):
    """Fixed before any trial runs, so that no outcome can choose the order of the test."""

    format_version: int = 1
    name: str = Field(description="Unique within the project.")
    arms: dict[str, str] = Field(description="The code that the operator sees, to its release.")
    candidate: str = Field(description="The release on trial.")
    incumbent: str | None = Field(description="The release in production, if there is one.")
    scenes: tuple[PlannedScene, ...] = Field(description="In the order they run.")


class TrialRow(NamedTuple):
    scene: str | None
    policy: str
    """The release's version."""
    success: bool | None
    """None where the sheet says that the outcome is unknown."""


class Tally(NamedTuple):
    candidate: list[bool]
    """Its outcome in each scene that counts, in the order for the test."""
    incumbent: list[bool]
    """The same scenes, or empty with no incumbent."""
    trials_run: int
    """Every trial with an outcome, whether or not it counts yet."""
    complete: bool
    skipped: list[int]
    """Numbers of the trials that lack an outcome though a later one has it."""


def plan_trials(
    name: str, candidate: str, incumbent: str | None, pairs: int, seed: int
) -> TrialPlan:
    """`pairs` fresh scenes, each with its arms in random order."""
    if pairs < 1 or candidate == incumbent:
        raise ValueError("A plan needs a scene, and a candidate that is not the incumbent.")
    # Plans that share a seed still get their own codes, so one plan does not unblind the next.
    digest = hashlib.sha256(json.dumps([name, candidate, incumbent, seed]).encode()).digest()
    rng = np.random.default_rng(list(digest))
    releases = [candidate] if incumbent is None else [candidate, incumbent]
    letters = rng.choice(_CODE_LETTERS, (len(releases), 4), replace=False)
    codes = ["policy-" + "".join(row) for row in letters]
    arms = dict(sorted(zip(codes, releases, strict=True)))
    scenes = tuple(
        PlannedScene(name=f"scene-{name}-{number:03d}", order=rng.permutation(codes).tolist())
        for number in range(1, pairs + 1)
    )
    return TrialPlan(name=name, arms=arms, candidate=candidate, incumbent=incumbent, scenes=scenes)


def plan_files(plan: TrialPlan) -> dict[str, bytes]:
    """The folder for the site, by file name."""
    rows = (
        {"trial": number, "scene": scene, "policy": code}
        for number, (scene, code) in enumerate(_trials(plan), 1)
    )
    arms = json.dumps({"format_version": 1, "arms": plan.arms}, indent=2, sort_keys=True)
    return {
        TRIAL_SHEET: write_sheet(("trial", "scene", "policy", "outcome", "note"), rows),
        ARMS_FILE: f"{arms}\n".encode(),
        "README.md": _README.encode(),
    }


def read_trials(data: bytes, name: str, plans: Sequence[TrialPlan]) -> tuple[str, list[TrialRow]]:
    """The name of the plan that a sheet belongs to, and its filled rows. Latest plan last."""
    rows = read_sheet(data, name, ("policy", "outcome")).rows
    if not plans:
        raise InputError(f"{name} is a trial sheet, but no trials have been asked for. Remove it.")
    if not any(row.text("outcome") for row in rows):
        raise InputError(f"{name} has no outcome filled in. Write success or failure for a trial.")
    plan = max(reversed(plans), key=lambda plan: _fit(plan, rows))
    scenes = {scene.name.casefold(): scene.name for scene in plan.scenes}
    if plan.incumbent is None and scenes.keys().isdisjoint(_texts(rows, "scene")):
        return plan.name, _read_in_row_order(rows, plan)
    return plan.name, _read_planned(rows, plan, scenes)


def merge(old: Sequence[TrialRow], new: Sequence[TrialRow]) -> list[TrialRow]:
    """A later sheet corrects an earlier one. Without scenes, a trial is known by its position."""
    if any(row.scene is None for row in (*old, *new)):
        return [*new, *(row._replace(scene=None) for row in old[len(new) :])]
    trials = {(str(row.scene).casefold(), row.policy): row for row in (*old, *new)}
    return list(trials.values())


def tally(plan: TrialPlan, rows: Sequence[TrialRow]) -> Tally:
    """The plan's scenes in order, up to the first that lacks an outcome.

    Passing over that scene would reward leaving failures out. Scenes that the plan does not
    name, which only a first release may have, count in row order, unless the planned sheet is
    used too: the two could hold the same trials.
    """
    filled = [(row, row.success) for row in rows if row.success is not None]
    outcomes = {(row.scene, plan.arms.get(row.policy, row.policy)): good for row, good in filled}
    done = [(scene, plan.arms[code]) in outcomes for scene, code in _trials(plan)]
    last = max((number for number, ran in enumerate(done, 1) if ran), default=0)
    skipped = [number for number, ran in enumerate(done[:last], 1) if not ran]
    counted = plan.scenes[: [*done, False].index(False) // len(plan.arms)]

    candidate = [outcomes[scene.name, plan.candidate] for scene in counted]
    incumbent = []
    if plan.incumbent is not None:
        incumbent = [outcomes[scene.name, plan.incumbent] for scene in counted]
    elif not any(done):
        own = [good for _, good in filled]
        candidate += evened_out(own) if looks_sorted(own) else own
    return Tally(candidate, incumbent, len(filled), len(candidate) >= len(plan.scenes), skipped)


def _trials(plan: TrialPlan) -> list[tuple[str, str]]:
    return [(scene.name, code) for scene in plan.scenes for code in scene.order]


def _texts(rows: Sequence[Row], column: str) -> set[str]:
    return {row.text(column).casefold() for row in rows}


def _fit(plan: TrialPlan, rows: Sequence[Row]) -> tuple[int, ...]:
    """Scenes and codes belong to one plan, so they outrank versions, which recur."""
    policies = _texts(rows, "policy")
    return (
        len(_texts(rows, "scene") & {scene.name.casefold() for scene in plan.scenes}),
        len(policies & plan.arms.keys()),
        len(policies & {version.casefold() for version in plan.arms.values()}),
        plan.incumbent is None,
    )


def _release(row: Row, plan: TrialPlan) -> str:
    release = row.choice("policy", plan.arms | {version: version for version in plan.arms.values()})
    if release is None:
        raise row.error("policy", f"it is blank. {choices('', plan.arms)}")
    return release


def _read_planned(rows: Sequence[Row], plan: TrialPlan, scenes: dict[str, str]) -> list[TrialRow]:
    trials: dict[tuple[str, str], tuple[int, TrialRow]] = {}
    for row in rows:
        if not row.text("outcome"):
            continue
        release, typed = _release(row, plan), row.text("scene")
        if (scene := scenes.get(typed.casefold())) is None:
            problem = f"{typed[:80]!r} is not in the plan" if typed else "it is blank or absent"
            raise row.error(
                "scene",
                f"{problem}. Fill in the {TRIAL_SHEET} of {plan.name}, whose scenes run from "
                f"{plan.scenes[0].name} to {plan.scenes[-1].name}.",
            )
        trial = TrialRow(scene, release, succeeded(row))
        line, first = trials.setdefault((scene, release), (row.line, trial))
        if first != trial:
            raise row.error(
                "outcome",
                f"line {line} gives {row.text('policy')} another outcome in {scene}. "
                "Keep only the first attempt.",
            )
    return [trial for _, trial in trials.values()]


def _read_in_row_order(rows: Sequence[Row], plan: TrialPlan) -> list[TrialRow]:
    last = max(row.line for row in rows if row.text("outcome"))
    lines: dict[str, int] = {}
    trials = []
    for row in (row for row in rows if row.line <= last):
        release, scene, success = _release(row, plan), row.text("scene"), succeeded(row)
        if success is None:
            raise row.error(
                "outcome", "it is blank or unknown. Fill it in: an aborted trial is a failure."
            )
        if scene and (line := lines.setdefault(scene.casefold(), row.line)) != row.line:
            raise row.error(
                "scene",
                f"{scene[:80]!r} is on line {line} too. Each trial needs a fresh scene: keep "
                "only the first attempt or, if the set-ups differed, name them apart.",
            )
        trials.append(TrialRow(scene or None, release, success))
    return trials

"""A blind plan of trials, and the files that the operator receives."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from operator import not_
from typing import NamedTuple

import numpy as np
from pydantic import Field

from robot_flywheel.episodes.tasks import task_key, usual_tasks
from robot_flywheel.evaluation.slices import TASK, condition_of, task_slice
from robot_flywheel.outcomes.incidents import INCIDENTS
from robot_flywheel.schema import Frozen
from robot_flywheel.sheets.sheet import column_key, write_sheet
from robot_flywheel.store import folders
from robot_flywheel.store.base import Missing, Store

TRIAL_SHEET = "trials.csv"
ARMS_FILE = "arms.json"
REDO = "redo-"
"""In place of `scene-`, it names a trial's scene that is set up again to be corrected."""

_CODE_LETTERS = list("bcdfghjkmnpqrstwxz")
_OWN_COLUMNS = ("trial", "scene", "setup", "policy", "outcome", *INCIDENTS, "note")
_README = f"""\
# Trials

Run the rows of `{TRIAL_SHEET}` in order. For each, set up the scene, run the policy with that
code, and write `success` or `failure` under `outcome`. Rows that share a scene start from the
same conditions. {{scenes}}

`flywheel trial` guides you through the rows and fills in the sheet. By hand:

- Write `x` under `collision`, `near_miss` or `damage` whenever there was one. A blank means that
  there was none.{{conditions}}
- A trial that was aborted, timed out or needed a takeover is a failure. Do not run it again.
- If you record the trials, give each recording the purpose `trial` or its scene's name, so that
  nothing is trained on it.
- Skip nothing: the count stops at the first trial with no outcome.
- Put the sheet in `inbox/outcomes/` whenever you like, even part-filled. You may be able to stop
  early. Go on in the same sheet: a later copy corrects an earlier one.
- The robot looks up which release each code means. Whoever sets up or judges the trials must not
  know.

{{power}}
"""
_DESCRIBED = """\
The column `setup` describes those. Set every scene up anew, even when its
description has come before: take other objects and place them afresh, as production would. The
test counts each scene as new evidence, so repeating an identical one breaks it."""

_ON_TASKS = """
- Give the robot the row's `task`. If it ran another, write that one there: the scene will not
  count."""


class StagedScene(NamedTuple):
    """A scene that the operator is told how to set up."""

    name: str
    setup: str
    slices: tuple[str, ...]
    task: str = ""


class PlannedScene(Frozen):
    name: str
    order: tuple[str, ...] = Field(description="The policies' codes, in the order they run.")
    setup: str = Field("", description="What to set up. Empty: whatever production would bring.")
    slices: tuple[str, ...] = Field(
        (), description="The slices that it tests. Empty for a new scene."
    )
    task: str = Field(
        "", description="What both policies are told. Empty: the robot's own.", exclude_if=not_
    )


class TrialPlan(Frozen):
    """Fixed before any trial runs, so that no outcome can choose the order of the test."""

    format_version: int = 1
    name: str = Field(description="Unique within the project.")
    arms: dict[str, str] = Field(description="The code that the operator sees, to its release.")
    candidate: str = Field(description="The release on trial.")
    incumbent: str | None = Field(description="The release in production, if there is one.")
    scenes: tuple[PlannedScene, ...] = Field(description="In the order they run.")
    slices: tuple[str, ...] = Field((), description="Those that the operator notes of each scene.")
    power: str = Field("", description="The plan's statistical power, as a sentence.")

    @property
    def tasks(self) -> dict[str, str]:
        """The slice of each task that it names, to its text."""
        return {task_slice(scene.task): scene.task for scene in self.scenes if scene.task}

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(map(condition_of, self.slices)))

    def values_of(self, condition: str) -> dict[str, str | None]:
        """What may be noted. A misspelt value would hide its scene from that slice's guard."""
        own = [name.partition("=")[2] for name in self.slices if condition_of(name) == condition]
        return {"other": None} | dict(zip(own, own, strict=True))

    @property
    def trials(self) -> list[tuple[PlannedScene, str]]:
        """The sheet's rows: a scene and a code."""
        return [(scene, code) for scene in self.scenes for code in scene.order]


def plan_trials(
    name: str,
    candidate: str,
    incumbent: str | None,
    scenes: int | Sequence[StagedScene],
    seed: int,
    slices: Sequence[str] = (),
    descriptions: Sequence[str] = (),
    secret: str = "",
    tasks: Sequence[str] = (),
) -> TrialPlan:
    """A plan with a number of new scenes, or with the given ones. Policies run in random order.

    `descriptions` are spread evenly over the new scenes. So are `tasks`, which has one for each
    production episode, over the scenes that lack a task. The codes and their order depend on
    `secret`, since the operator knows all the other arguments.
    """
    if not scenes or candidate == incumbent:
        raise ValueError("A plan needs a scene, and a candidate that is not the incumbent.")
    # Plans that share a seed still get their own codes, so one plan does not unblind the next.
    known = name, candidate, incumbent, seed
    public_rng, rng = _generator(*known), _generator(*known, secret)
    releases = [candidate] if incumbent is None else [candidate, incumbent]
    letters = rng.choice(_CODE_LETTERS, (len(releases), 4), replace=False)
    codes = ["policy-" + "".join(row) for row in letters]
    if isinstance(scenes, int):
        setups = (
            _shuffled_rounds(descriptions, scenes, public_rng) if descriptions else [""] * scenes
        )
        scenes = [
            StagedScene(f"scene-{name}-{n:03d}", setup, ()) for n, setup in enumerate(setups, 1)
        ]
    if tasks:
        turns = _task_turns(tasks, public_rng)
        scenes = [scene if scene.task else scene._replace(task=next(turns)) for scene in scenes]
        slices = [one for one in slices if condition_of(one) != TASK]
    return TrialPlan(
        name=name,
        arms=dict(sorted(zip(codes, releases, strict=True))),
        candidate=candidate,
        incumbent=incumbent,
        scenes=[
            PlannedScene(**scene._asdict(), order=rng.permutation(codes).tolist())
            for scene in scenes
        ],
        slices=[one for one in slices if column_key(condition_of(one)) not in _OWN_COLUMNS],
    )


def original_scene(scene: str) -> str:
    """The plan's scene that this one sets up again. Any other is itself."""
    return f"scene-{scene.removeprefix(REDO)}" if scene.startswith(REDO) else scene


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(json.dumps(parts).encode()).digest()))


def _shuffled_rounds(
    descriptions: Sequence[str], scenes: int, rng: np.random.Generator
) -> list[str]:
    """Shuffle one round at a time, so that trials that stop early still have an even mix."""
    rounds = -(-scenes // len(descriptions))
    order = np.concatenate([rng.permutation(len(descriptions)) for _ in range(rounds)])
    return [" ".join(descriptions[place].split()) for place in order[:scenes]]


def _task_turns(tasks: Sequence[str], rng: np.random.Generator) -> Iterator[str]:
    """Endless shuffled rounds of the usual tasks, once each, however common they are.

    Other instructions are drawn at random, and together keep their share of production.
    """
    usual = usual_tasks(tasks)
    keys = set(map(task_key, usual))
    others = [text for text in tasks if task_key(text) not in keys]
    extra = round(len(usual) * len(others) / (len(tasks) - len(others))) if usual else 1
    drawn = cycle(others[place] for place in rng.permutation(len(others)))
    while True:
        turns = [*usual, *islice(drawn, extra)]
        yield from (turns[place] for place in rng.permutation(len(turns)))


def trial_sheet(plan: TrialPlan, answers: Mapping[int, Mapping[str, str]]) -> bytes:
    """`answers` has the cells of the trials that are filled in, by number from 1."""
    with_setup = any(scene.setup for scene in plan.scenes)
    columns = [one for one in _OWN_COLUMNS if with_setup or one != "setup"]
    columns[2:2] = [TASK] if plan.tasks else []
    columns[-1:-1] = plan.conditions
    rows = (
        {"trial": number, "scene": scene.name, "setup": scene.setup, "policy": code}
        | {TASK: scene.task}
        | dict(answers.get(number, {}))
        for number, (scene, code) in enumerate(plan.trials, 1)
    )
    return write_sheet(columns, rows)


def plan_files(plan: TrialPlan) -> dict[str, bytes]:
    """The operator's folder, by file name. Nothing in it tells the codes apart."""
    scenes = "Apart from that, each scene is new."
    if any(scene.setup for scene in plan.scenes):
        staged = any(scene.slices for scene in plan.scenes)
        scenes = "The column `setup` says what those are." if staged else _DESCRIBED
    noted = "".join(
        f"\n- Note each scene's `{name}`: one of {', '.join(sorted(plan.values_of(name)))}."
        for name in plan.conditions
    )
    if plan.tasks:
        noted += _ON_TASKS
    readme = _README.format(
        scenes=scenes,
        conditions=noted,
        power=plan.power,
    )
    return {
        TRIAL_SHEET: trial_sheet(plan, {}),
        "README.md": f"{readme.rstrip()}\n".encode(),
    }


def key_file(plan: TrialPlan) -> dict[str, bytes]:
    """Which release each code means, by its place in the store."""
    arms = json.dumps({"format_version": 1, "arms": plan.arms}, indent=2, sort_keys=True)
    return {f"{folders.TRIAL_KEYS}/{plan.name}/{ARMS_FILE}": f"{arms}\n".encode()}


def read_key(store: Store, plan: str) -> dict[str, str]:
    """Code to release."""
    try:
        data = store.get(f"{folders.TRIAL_KEYS}/{plan}/{ARMS_FILE}")
    except Missing:  # an older store has it beside the sheet
        data = store.get(f"{folders.TRIALS}/{plan}/{ARMS_FILE}")
    return json.loads(data)["arms"]

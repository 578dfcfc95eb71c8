"""The `eval_info.json` that `lerobot-eval` writes, as a sheet with a row for each episode."""

from collections.abc import Collection, Iterator
from pathlib import PurePath

from pydantic import BaseModel

from robot_flywheel.errors import InputError
from robot_flywheel.schema import parse_json
from robot_flywheel.sheets.sheet import Row, Sheet

_COLUMNS = (
    *("policy", "task", "task_group", "task_id", "episode", "seed"),
    *("success", "max_reward", "sum_reward"),
)


class _Episode(BaseModel):
    success: bool
    seed: int | None = None
    max_reward: float | None = None
    sum_reward: float | None = None


class _Metrics(BaseModel):
    successes: list[bool] = []
    max_rewards: list[float | None] = []
    sum_rewards: list[float | None] = []
    per_episode: list[_Episode] = []
    """Only newer versions keep these, and so the seeds, for each task."""

    def episodes(self) -> list[_Episode]:
        most, total = dict(enumerate(self.max_rewards)), dict(enumerate(self.sum_rewards))
        return self.per_episode or [
            _Episode(success=success, max_reward=most.get(i), sum_reward=total.get(i))
            for i, success in enumerate(self.successes)
        ]


class _Task(BaseModel):
    task_group: str
    task_id: int | str
    metrics: _Metrics


class _Info(BaseModel):
    per_episode: list[_Episode] = []
    per_task: list[_Task] = []


def is_json(data: bytes, name: str) -> bool:
    return name.lower().endswith(".json") or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def read_eval_info(data: bytes, name: str, policy: str) -> Sheet:
    rows = []
    for line, (task, number, episode) in enumerate(_episodes(parse_json(_Info, data, name)), 1):
        cells = task | episode.model_dump(exclude_none=True) | {"episode": number, "policy": policy}
        rows.append(Row(name, line, {key: str(cells.get(key, "")) for key in _COLUMNS}))
    if not rows:
        raise InputError(
            f"{name} lists no episode under per_task or per_episode. The only JSON that is read is "
            "the eval_info.json of lerobot-eval. Give other results as a sheet."
        )
    return Sheet(name, _COLUMNS, rows)


def scene_columns(sheet: Sheet) -> tuple[str, ...]:
    """A seed sets a task's scene. An episode's place in the list does not say which seed it had.

    The seed is first, so that a test that stops early has seen every task.
    """
    return ("seed", "task") if all(row.text("seed") for row in sheet.rows) else ()


def names_of(name: str, others: Collection[str]) -> Iterator[str]:
    """What the file's policy may be called, since it does not say. The first is the default."""
    own, *rest = (_folders(one) for one in (name, *(o for o in others if o != name)))
    endings = (own[-count:] for count in range(1, len(own) + 1))
    apart = next((end for end in endings if all(one[-len(end) :] != end for one in rest)), own)
    yield "/".join(apart)
    yield from (name, str(PurePath(name).parent), *own)


def _folders(name: str) -> tuple[str, ...]:
    path = PurePath(name).with_suffix("")
    return path.parent.parts if path.name == "eval_info" and path.parent.name else path.parts


def _episodes(info: _Info) -> Iterator[tuple[dict[str, object], int, _Episode]]:
    for one in info.per_task:
        task = one.model_dump(exclude={"metrics"}) | {"task": f"{one.task_group}_{one.task_id}"}
        for number, episode in enumerate(one.metrics.episodes()):
            yield task, number, episode
    for number, episode in enumerate(() if info.per_task else info.per_episode):
        yield {}, number, episode

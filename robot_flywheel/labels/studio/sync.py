"""Sending a batch to Label Studio, and fetching its annotations. Both are safe to repeat."""

import hashlib
import json
import re
from datetime import UTC, datetime, timedelta
from posixpath import basename
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from robot_flywheel.errors import InputError
from robot_flywheel.labels.studio.client import Client
from robot_flywheel.labels.studio.fields import (
    CONFIG_FILE,
    LOCAL_FILES,
    PULLED_AT,
    SHOWN_KEYS,
    TASKS_FILE,
)
from robot_flywheel.labels.studio.tasks import GUESSES, player
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store

_TASKS_A_REQUEST = 20
# Label Studio takes an upload only while a project's interface shows a single thing.
_WHILE_UPLOADING = '<View><Video name="video" value="$video"/></View>'
_MEDIA = {"video": "video/mp4", "first_frame": "image/png"}
_KEPT = ("id", "result", "created_at", "updated_at")
_STAMP = "%Y%m%d%H%M%S%f"


class Pushed(NamedTuple):
    batch: str
    project: int
    """Its id in Label Studio."""
    tasks: int
    added: int


class Pulled(NamedTuple):
    batch: str
    annotations: int
    file: str | None
    """The key that was written, or None if nothing is new."""


def push(store: Store, batch_folder: str, client: Client) -> Pushed:
    """Give the batch a project of its own, and add the tasks that this lacks."""
    name, source = basename(batch_folder), store.get(f"{batch_folder}/{TASKS_FILE}")
    tasks = json.loads(source)
    opinions = {task["data"]["episode"]: task["data"]["opinions"] for task in tasks}
    project = _project_of(source, client)
    if project is None:
        settings = {
            "title": f"Batch {name:.30} {_mark(source)}",
            "description": f"Sent by robot-flywheel, which finds it again by {_mark(source)}.",
            "label_config": _WHILE_UPLOADING,
            "maximum_annotations": max(opinions.values(), default=1),
        }
        project = int(client.call("POST", "projects/", json=settings)["id"])

    present = {task["data"].get("episode") for task in _tasks_in(project, client)}
    missing = [task for task in tasks if task["data"]["episode"] not in present]
    _host_files(store, batch_folder, [task["data"] for task in missing], project, client)
    if not present:
        config = store.get(f"{batch_folder}/{CONFIG_FILE}").decode()
        client.call("PATCH", f"projects/{project}/", json={"label_config": config})
    for start in range(0, len(missing), _TASKS_A_REQUEST):
        some = missing[start : start + _TASKS_A_REQUEST]
        client.call("POST", f"projects/{project}/import", json=some)
    if any("predictions" in task for task in missing):
        client.call("PATCH", f"projects/{project}/", json={"model_version": GUESSES})

    # An import gives every task the project's number of opinions, whatever the task says.
    for task in _tasks_in(project, client):
        wanted = opinions.get(task["data"].get("episode"), task["overlap"])
        if task["overlap"] != wanted:
            client.call("PATCH", f"tasks/{task['id']}/", json={"overlap": wanted})
    return Pushed(name, project, len(tasks), len(missing))


def pull(store: Store, batch_folder: str, client: Client) -> Pulled:
    """Put the batch's annotations in the inbox, unless they are as the last pull left them."""
    name, source = basename(batch_folder), store.get(f"{batch_folder}/{TASKS_FILE}")
    project = _project_of(source, client)
    if project is None:
        raise InputError(
            f"Label Studio has no project for the batch {name}. "
            f"Run `flywheel studio push --batch {name}` first."
        )
    emails = {user["id"]: user["email"] for user in client.call("GET", "users/")}
    export = client.call("GET", f"projects/{project}/export", params={"exportType": "JSON"})
    tasks = [_answers_of(task, emails) for task in sorted(export, key=lambda task: task["id"])]
    tasks = [task for task in tasks if task["annotations"]]
    count = sum(len(task["annotations"]) for task in tasks)
    content = hashlib.sha256(json.dumps(tasks, sort_keys=True).encode()).hexdigest()[:8]
    last = _last_pull(store, name)
    if last[1] == content if last else not tasks:
        return Pulled(name, count, None)
    now = datetime.now(UTC)
    # Whichever computer made the last pull, this one is later.
    now = max(now, last[0] + timedelta(microseconds=1)) if last else now
    # With every annotation deleted, one bare task still says which batch has none.
    tasks = tasks or [_answers_of(json.loads(source)[0] | {"id": None, "annotations": []}, {})]
    tasks = [task | {"project": project, PULLED_AT: now.isoformat()} for task in tasks]
    key = f"{folders.LABELS}/{name}-{now:{_STAMP}}-{content}.json"
    store.put(key, json.dumps(tasks, sort_keys=True).encode())
    return Pulled(name, count, key)


def _last_pull(store: Store, batch: str) -> tuple[datetime, str] | None:
    """Its time and the digest of its annotations, from its name."""
    named = re.compile(re.escape(batch) + r"-(\d{20})-([0-9a-f]{8})\.json")
    found = filter(None, (named.fullmatch(basename(one.key)) for one in store.list(folders.LABELS)))
    pulls = [(datetime.strptime(one[1], _STAMP).replace(tzinfo=UTC), one[2]) for one in found]
    return max(pulls, default=None)


def _mark(tasks: bytes) -> str:
    """By content, since two sites that share a server both have a first batch."""
    return f"#{hashlib.sha256(tasks).hexdigest()[:10]}"


def _project_of(tasks: bytes, client: Client) -> int | None:
    mark = _mark(tasks)
    projects = client.every("projects/", "results", "count", include="id,title,description")
    found = [one["id"] for one in projects if mark in f"{one['title']} {one['description']}"]
    return min(found, default=None)


def _tasks_in(project: int, client: Client) -> list[dict[str, Any]]:
    return list(
        client.every("tasks/", "tasks", "total", project=project, include="id,data,overlap")
    )


def _host_files(
    store: Store, folder: str, tasks: list[dict[str, Any]], project: int, client: Client
) -> None:
    """Upload the clips and pictures that the server lacks, and point the tasks at its copies."""
    local = [
        (data, key, data[key].removeprefix(LOCAL_FILES))
        for data in tasks
        for key in _MEDIA
        if data.get(key, "").startswith(LOCAL_FILES)
    ]
    hosted = _uploads(project, client)
    for _, key, file in local:
        if basename(file) not in hosted:
            client.call(
                "POST",
                f"projects/{project}/import",
                params={"commit_to_project": "false"},
                files={"file": (basename(file), store.get(f"{folder}/{file}"), _MEDIA[key])},
            )
    hosted = _uploads(project, client)
    for data, key, file in local:
        data[key] = hosted[basename(file)]
        if key == "video" and "player" in data:
            data["player"] = player(data["video"])


def _uploads(project: int, client: Client) -> dict[str, str]:
    """Each file's name, less the prefix that the server gave it, to where it is served."""
    uploads = client.call("GET", f"projects/{project}/file-uploads", params={"all": "true"})
    stored = (basename(urlsplit(upload["file"]).path) for upload in uploads)
    folder = f"{client.prefix}/data/upload/{project}"
    return {name.partition("-")[2]: f"{folder}/{name}" for name in stored}


def _answers_of(task: dict[str, Any], emails: dict[int, str]) -> dict[str, Any]:
    """Without the plots, the skips, and whatever changes when a task is merely opened."""
    annotations = [
        {key: one.get(key) for key in _KEPT}
        | {"completed_by": emails.get(one["completed_by"], one["completed_by"])}
        for one in sorted(task["annotations"], key=lambda one: one["id"])
        if not one["was_cancelled"]
    ]
    data = {key: value for key, value in task["data"].items() if key not in SHOWN_KEYS}
    return {"id": task["id"], "data": data, "annotations": annotations}

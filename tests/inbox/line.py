"""A project fed with small CSV logs, whose steps run with no Prefect."""

import shutil
from datetime import UTC, datetime

import numpy as np

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.inbox import intake
from robot_flywheel.inbox.deliver import deliver
from robot_flywheel.inbox.listing import unread
from robot_flywheel.operations.create import create_from
from robot_flywheel.operations.register import register
from robot_flywheel.operations.status import project_status
from robot_flywheel.stage.context import Context
from robot_flywheel.state.lease import hold
from robot_flywheel.state.project import Project
from robot_flywheel.state.transitions import after_stage, opened
from robot_flywheel.tasks.collect import collect_episodes

FRAMES = 6


def log(numbers, seed=0, taken_over=(), stuck=()):
    """Attempts that are `stuck` all have the same readings."""
    lines = ["timestamp,episode,observation.state.x,action.x,takeover"]
    for number in numbers:
        values = np.random.default_rng([seed, number]).normal(size=(FRAMES, 2)).round(4)
        for frame, (x, push) in enumerate(values * (number not in stuck) + 0.0):
            by_hand = int(number in taken_over and frame > 2)
            lines.append(f"{number + frame / 10:.1f},{number},{x},{push},{by_hand}")
    return "\n".join(lines) + "\n"


def results(numbers, failed=(), **columns):
    rows = [[n, "failure" if n in failed else "success", *columns.values()] for n in numbers]
    return "".join(
        ",".join(map(str, row)) + "\n" for row in [["episode", "outcome", *columns], *rows]
    )


class Line:
    """It starts with ten demonstrations, numbered from 0."""

    def __init__(self, folder):
        self.desk = folder
        self.project, _ = create_from(
            folder / "p", self.save("demos.csv", log(range(10), 99)), Origin()
        )

    def save(self, name, text):
        (path := self.desk / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def put(self, key, text):
        return self.save(self.project.folder / "inbox" / key, text)

    def ingest(self, name, text, kind=None, **origin):
        (delivery,) = deliver(self.project, [self.save(name, text)], Origin(**origin), kind)
        return delivery

    def register(self):
        with hold(self.project.folder) as lease:
            register(lease, self.save("checkpoint/weights", "1").parent, "", "ana")

    def move(self):
        """By a tool that goes in order of name and keeps no times."""
        target = self.project.folder.with_name(f"{self.project.folder.name}-moved")
        for file in sorted(one for one in self.project.folder.rglob("*") if one.is_file()):
            (copy := target / file.relative_to(self.project.folder)).parent.mkdir(0o755, True, True)
            shutil.copyfile(file, copy)
        self.project = Project(target)

    def read(self):
        said = []
        with hold(self.project.folder) as lease:
            for inbox_key in unread(self.project, lease.record):
                take = getattr(intake, f"ingest_{inbox_key.removeprefix('inbox/')}")
                record, summary = take(self.project, lease.record)
                lease.commit(record)
                said.append(summary)
        return " ".join(said)

    def stage(self, name, task):
        with hold(self.project.folder) as lease:
            record, now = lease.record, datetime.now(UTC)
            if record.open_cycle is None:
                settings = self.project.settings.model_dump_json().encode()
                record = opened(record, self.project.objects.put(settings), now)
            result = task(Context(self.project, record, name, now))
            lease.commit(after_stage(record, name, result, self.project.objects, (now, now)))
        return result

    def collect(self):
        self.read()
        self.stage("collect", collect_episodes.fn)
        return self.record.cycles[-1].metrics

    @property
    def record(self):
        return self.project.record()

    @property
    def data(self):
        return ProjectData(self.project, self.record)

    @property
    def status(self):
        return project_status(self.project)

    def production(self):
        table = self.data.catalogue.table
        return table[table["purpose"].eq("production")]

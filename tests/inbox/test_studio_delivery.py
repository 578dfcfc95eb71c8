"""Label Studio's exports, through `ingest` and the inbox."""

import json

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.inbox.intake import ingest_labels, ingest_recordings
from robot_flywheel.state.lease import hold
from tests.inbox.test_log_delivery import FLAGS, flywheel, write_log
from tests.labels.test_studio_history import at, task


def test_the_consensus_follows_changes_and_deletions(tmp_path):
    flywheel("init", folder := tmp_path / "p", "--from", write_log(tmp_path / "a.csv", 0), *FLAGS)

    def after(take):
        with hold(folder) as lease:
            lease.commit(take(lease.project, lease.record).record)
            return ProjectData(lease.project, lease.record)

    episodes = dict(zip("ab", after(ingest_recordings).catalogue.table.index, strict=True))

    def outcomes_after(*exports):
        for tasks in exports:
            named = [t | {"data": {"episode": episodes[t["data"]["episode"]]}} for t in tasks]
            (file := tmp_path / "export.json").write_text(json.dumps(named))
            flywheel("ingest", file, "--project", folder)
        return sorted(one.outcome for one in after(ingest_labels).consensus.values())

    other = task("b", "recovered", 1)
    first, changed, back = ([task("a", *one), other] for one in [("ok", 2), ("fail", 3), ("ok", 4)])
    assert outcomes_after(first, changed) == ["failure", "recovered"]
    assert outcomes_after(back) == ["recovered", "success"]
    assert outcomes_after(back[:1], changed[::-1]) == ["success"]
    assert outcomes_after([task("a", updated_at=at(9))]) == []

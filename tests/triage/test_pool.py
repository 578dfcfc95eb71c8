"""Triage of a project's cycle."""

from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np

from robot_flywheel.annotation.triage_pool import audit_figures, choose_episodes
from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.lerobot.write import write_lerobot
from robot_flywheel.episodes.policy import Decision
from robot_flywheel.inbox.intake import ingest_recordings
from robot_flywheel.labels.ledger import Consensus
from robot_flywheel.operations.create import create_project
from robot_flywheel.stage.context import Context
from robot_flywheel.state.transitions import opened
from robot_flywheel.store import folders
from tests.episodes.made_up import CHANNELS, episode


def context_of(folder, episodes, incumbent=None):
    project, now = create_project(folder, job="a", channels=CHANNELS), datetime.now(UTC)
    write_lerobot(project.store, f"{folders.RECORDINGS}/a", CHANNELS, episodes, "a")
    record = ingest_recordings(project, project.record()).record
    record = opened(record, project.objects.put(project.settings.model_dump_json().encode()), now)
    cycle = record.cycles[0].but(rows=(0, len(episodes)), incumbent=incumbent)
    context = Context(project, record.but(cycles=[cycle]), "triage", now)
    context.data.consensus = {}
    return context


def judge(context, outcomes):
    context.data.consensus = {
        id_: Consensus(said, None, None, False) for id_, said in outcomes.items()
    }


def test_logged_failures_and_takeovers_are_picked_unless_labelled_or_held_out(tmp_path):
    episodes = [episode(n, reported_success=n >= 5) for n in range(100)]
    episodes[5] = episode(5, takeover=np.arange(6) >= 4)
    context = context_of(tmp_path, episodes)
    judge(context, {episodes[0].id: "failure"})
    context.settings = context.settings.but(triage=context.settings.triage.but(audit_share=0))
    choice = choose_episodes(context, 20)
    failures = {pick.episode: pick for pick in choice.picks if pick.kind == "failure"}
    assert failures.keys() == {one.id for one in episodes[1:6]}
    assert (failures[episodes[5].id].frame, failures[episodes[5].id].correct) == (4, False)
    assert failures[episodes[5].id].reason.startswith("An operator took over at frame 4.")
    assert failures[episodes[4].id].reason.startswith("It was logged as a failure.")
    ranked = [pick for pick in choice.picks if pick.kind != "similar"]
    assert (len(ranked), choice.pool_size, choice.metrics["known_failures"]) == (20, 100, 6)
    assert sum(pick.correct for pick in choice.picks) == 40
    assert choice.metrics["calibration_successes"] == 42
    split = context.data.catalogue.table["split"]
    assert "holdout" not in {split[pick.episode] for pick in choice.picks}


def test_doubted_demonstrations_are_all_labelled_and_the_held_out_last(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "robot_flywheel.annotation.label_uses.doubted", lambda _: ["demonstrations"]
    )
    episodes = [episode(n, origin=Origin(purpose="demonstration")) for n in range(20)]
    context = context_of(tmp_path, episodes)
    split = context.data.catalogue.table["split"]
    for places, held_out in [(18, 0), (19, 1), (50, 2)]:
        picks = choose_episodes(context, places).picks
        assert sum(split[pick.episode] == "holdout" for pick in picks) == held_out
    judge(context, {one.id: "success" for one in episodes})
    assert choose_episodes(context, 50) is None


class Wary:
    """Loses its confidence when the grip passes 5 N."""

    def reset(self, mask):
        pass

    def act(self, observations):
        grip = observations["observation.force"][:, 0]
        return Decision(np.zeros((len(grip), 3)), np.where(grip > 5, 0.125, 0.9))


def test_confidence_that_was_not_logged_comes_from_the_incumbent(tmp_path):
    episodes = [episode(n) for n in range(300)]
    episodes[200].observations["observation.force"][3] = 6
    context = context_of(tmp_path, episodes, incumbent="v1")
    context.data.release = {
        "v1": SimpleNamespace(policy=Wary, manifest=SimpleNamespace(kind="onnx"))
    }.get
    first = choose_episodes(context, 4).picks[0]
    assert (first.episode, first.kind) == (episodes[200].id, "low confidence")
    assert "confidence fell to 0.12" in first.reason


def test_the_audit_reports_the_failures_that_nothing_flagged(tmp_path):
    episodes = [episode(n, reported_success=None if n % 2 else False) for n in range(100)]
    context = context_of(tmp_path, episodes)
    assert audit_figures(context) == {}
    choice = choose_episodes(context, 80)
    context.output = lambda stage, name: choice.outputs[name]
    judge(context, {pick.episode: "failure" for pick in choice.picks})
    silent = {one.id for one in episodes[1::2]}
    missed = sum(pick.episode in silent for pick in choice.picks if pick.kind == "audit")
    figures = audit_figures(context)
    assert (missed, figures["missed_failure_rate"], figures["missed_failure_n"]) == (10, 0.5, 20)
    assert figures["missed_episodes_low"] < 50 == figures["missed_episodes"]


def test_the_audit_is_stratified_by_the_flag_and_skips_what_is_known(tmp_path):
    flags = [True] * 144 + [False] * 16 + [None] * 40
    episodes = [episode(n, reported_success=flag) for n, flag in enumerate(flags)]
    episodes[160:180] = [episode(n, takeover=np.arange(6) > 3) for n in range(160, 180)]
    context = context_of(tmp_path, episodes[::-1])
    checked = {one.id: one.index % 2 == 0 for one in episodes[180:]}
    context.data.end_of_line = SimpleNamespace(success=checked)
    picks, place = choose_episodes(context, 80).picks, {one.id: one.index for one in episodes}
    audit = Counter((flags[place[one.episode]], one.inclusion) for one in picks if one.inclusion)
    assert audit == {(True, 15 / 144): 15, (False, 5 / 16): 5}
    said = {one.reason.partition(".")[0] for one in picks if checked.get(one.episode) is False}
    assert said == {"It failed the end-of-line check"}


def test_demonstrations_and_an_old_canary_leave_the_places_to_this_periods_failures(tmp_path):
    others = [Origin(purpose="demonstration"), Origin(release="v1", canary=True)] * 100
    origins = [Origin(release="v1")] * 200 + others
    episodes = [
        episode(n, origin=origin, reported_success=n % 4 > 1, confidence=np.ones(6, "f"))
        for n, origin in enumerate(origins)
    ]
    picks = choose_episodes(context_of(tmp_path, episodes, incumbent="v1"), 80).picks
    picks = [pick for pick in picks if pick.inclusion or pick.kind != "audit"]
    assert len(picks) == 80
    assert {pick.episode for pick in picks} <= {one.id for one in episodes[:200]}

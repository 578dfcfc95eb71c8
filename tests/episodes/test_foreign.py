"""Datasets that other tools wrote: their tasks, outcomes, actions, pointers and paths."""

import numpy as np
import pytest

from robot_flywheel.episodes.episode import Origin
from robot_flywheel.episodes.integrity import NotReady
from robot_flywheel.episodes.mapping import TableMapping
from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.errors import InputError
from robot_flywheel.store.local import LocalStore
from tests.episodes.foreign import DATA, Foreign, shades
from tests.support import in_process

TEXTS = ["open the drawer", "take the cup, gently"]


@pytest.fixture
def made(tmp_path):
    return Foreign(tmp_path)


@pytest.mark.parametrize("column", ["task", "__index_level_0__"])
def test_the_rows_say_which_task_an_episode_had(made, column):
    made.add("task_index", lambda episode, frame: [1, 0, int(frame > 2)][episode])
    made.table("meta/tasks.parquet", [{"task_index": i, column: TEXTS[i]} for i in (1, 0)])
    made.listing = [row | {"tasks": ["stale"]} for row in made.listing]
    episodes = made.read()
    assert [one.origin.task for one in episodes] == [*TEXTS[::-1], "; ".join(TEXTS)]
    assert episodes[2].tasks == {0: TEXTS[0], 3: TEXTS[1]}
    assert episodes[2].part(1, 6).tasks == {0: TEXTS[0], 2: TEXTS[1]}
    assert episodes[2].part(4, 6).origin.task == TEXTS[1]
    made.path("origin.yaml").write_text("task: tidy up")
    assert made.read()[2].part(1, 6).tasks == {0: "tidy up"}


def test_an_episodes_own_list_serves_where_its_rows_name_no_task(made):
    made.listing = [row | {"tasks": TEXTS[:1]} for row in made.listing]
    assert {one.origin.task for one in made.add("task_index", lambda *_: "?").read()} == {TEXTS[0]}


@pytest.mark.parametrize("version", ["v2.0", "v2.1"])
def test_version_2_has_its_tasks_in_lines(made, version):
    made.add("task_index", lambda episode, _: episode)
    made.lines("meta/tasks.jsonl", [{"task_index": i, "task": TEXTS[i]} for i in (0, 1)])
    assert [one.origin.task for one in made.read(made.as_version_2(version))] == [*TEXTS, None]
    assert "lacks task_index 2" in made.findings["unknown_task"][0]
    told = in_process("inspect", made.folder, "--json").json
    assert told["coverage"]["task"]["episodes"] == dict.fromkeys(TEXTS, 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("success", lambda episode, frame: int(episode != 1)),
        ("is_success", lambda episode, frame: episode != 1 and frame > 5),
        ("next.reward", lambda episode, frame: float(episode != 1 and frame == 7)),
        ("next.reward", lambda episode, frame: float(episode != 1 and frame > 4)),
    ],
)
def test_an_outcome_is_read_under_its_other_names(made, name, value):
    assert [one.reported_success for one in made.add(name, value).read()] == [True, False, True]
    assert not made.findings


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        ("next.reward", lambda episode, frame: episode * frame / 14, "other than 0 and 1"),
        ("next.reward", lambda episode, frame: 1.0, "from the first frame"),
        ("next.reward", lambda episode, frame: float(frame in (2, 5)), "several times"),
        ("next.reward", lambda episode, frame: 0.0, "never paid"),
        ("success", lambda episode, frame: 0.1 * episode, "other than 0 and 1"),
    ],
)
def test_a_dense_reward_or_a_score_is_no_outcome(made, name, value, why):
    assert [one.reported_success for one in made.add(name, value).read()] == [None] * 3
    (message,) = made.findings["unread_feature"]
    assert message.startswith(name) and why in message


def test_an_episodes_own_outcome_wins_unless_a_feature_is_named(made):
    made.add("next.success", lambda *_: False).add("landed", lambda episode, _: episode == 1)
    for row, said in zip(made.listing, ["Success", "failure", "maybe"], strict=True):
        row["episode_success"] = said
    assert [one.reported_success for one in made.read()] == [True, False, False]
    assert "['maybe']" in made.findings["unread_feature"][-1]
    named = made.read(mapping=TableMapping(success="landed"))
    assert [one.reported_success for one in named] == [False, True, False]


def test_every_unread_feature_and_camera_is_named(made):
    unread = ["action.gripper", "note", "complementary_info.penalty", "observation.text"]
    for name, value in zip(unread, [0.5, "a", 1.0, "b"], strict=True):
        made.add(name, lambda *_, value=value: value)
    made.info["features"]["wrist"] = {"dtype": "image", "shape": [8, 8, 3]}
    made.path("videos/side/chunk-000/file-000.mp4").write_bytes(b"video")
    made.read()
    assert {one.split()[0] for one in made.findings["unread_feature"]} == {*unread, "wrist", "side"}
    printed = in_process("inspect", made.folder, "--ignore", "note").stdout
    assert [name for name in (*unread, "wrist", "side") if f"{name} " not in printed] == ["note"]


def test_an_action_in_several_features_is_joined(made):
    made.add("actions.arm", lambda e, t: [1.0 * e, 1.0 * t]).add(
        "actions.hand", lambda e, t: -t / 2
    )
    made.rows = [{k: v for k, v in row.items() if k != "action"} for row in made.rows]
    assert made.read()[2].action[3].tolist() == [2, 3, -1.5]
    assert made.channels.action.names == ("arm_0", "arm_1", "hand_0")
    chosen = made.read(mapping=TableMapping(action="actions.hand, actions.a*"))
    assert chosen[2].action[3].tolist() == [-1.5, 2, 3]
    with pytest.raises(InputError, match=r"no feature 'actions\.hnd'.*actions\.hand"):
        made.read(mapping=TableMapping(action="actions.hnd"))


def test_a_projects_mapping_applies_as_far_as_it_names_features(made):
    store = LocalStore(made.add("landed", lambda episode, _: episode == 1).write())
    defaults = TableMapping(success="landed", action="Target_*", observations={"state": "*"})
    recording = read_recording(store, "", defaults=defaults)
    assert [one.reported_success for one in recording.episodes()] == [False, True, False]
    assert recording.channels.observations["observation.state"].names == ("state_0", "state_1")


def test_corrections_with_no_takeover_are_warned_of(made):
    store = LocalStore(made.add("intervention", lambda *_: False).write())
    for purpose, kinds in [("correction", ["no_takeover"]), ("production", [])]:
        recording = read_recording(store, "", origin=Origin(purpose=purpose))
        assert len(list(recording.episodes())) == 3
        assert [finding.kind for finding in recording.findings] == kinds


@pytest.mark.parametrize("pointers", [[0, 0, 1], [0, 0, 0], [1, 2, 3], [2, 0, 1]])
def test_rows_are_found_in_whichever_file_holds_them(made, pointers):
    for row, file in zip(made.listing, pointers, strict=True):
        row["data/file_index"] = file
    found = {one.index: one.action[0, 0] for one in made.read(DATA.format)}
    assert found == pytest.approx({e: made.rows[8 * e]["action"][0] for e in range(3)})
    assert list(made.findings) == ["stale_pointer"]


def test_an_episode_in_no_file_is_waited_for(made):
    made.listing.append(made.listing[0] | {"episode_index": 3, "data/file_index": 3})
    with pytest.raises(NotReady, match=r"file-003\.parquet is absent"):
        made.read(DATA.format)


@pytest.mark.parametrize(
    ("version", "template"),
    [
        ("v2.1", "data/chunk-{chunk_index:03d}/episode_{episode_index:06d}.parquet"),
        ("v2.1", "data/chunk-{chunk:03}/episode_{file_index:06d}.parquet"),
        ("v3.0", "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"),
    ],
)
def test_the_templates_of_converters_are_read(made, version, template):
    file_of = made.as_version_2(version)
    made.info["data_path"] = template
    assert (len(made.read(file_of)), made.findings) == (3, {})


def test_a_file_named_after_its_episode_is_found_in_another_chunk(made):
    made.info["chunks_size"] = 2
    assert (len(made.read(made.as_version_2())), made.findings) == (3, {})


def unsplit(made):
    flags = {one.origin.unsplit for one in made.read()}
    assert flags == {"continuous" in made.findings}
    return flags.pop()


def test_episodes_as_long_as_lerobot_cuts_them_are_no_attempts(tmp_path):
    made = Foreign(tmp_path, episodes=2, length=2900)
    assert unsplit(made)
    made.path("origin.yaml").write_text("unsplit: no")
    assert not any(one.origin.unsplit for one in made.read())


@pytest.mark.parametrize(
    ("name", "drove", "expected"),
    [
        ("rollout_hil", lambda _, frame: frame > 5, True),
        ("rollout_hil", lambda *_: True, False),
        ("attempts", lambda _, frame: frame > 5, False),
        ("rollout_sentry_1", None, True),
        ("rollout_episodic", None, False),
    ],
)
def test_a_rollout_is_continuous_if_its_mode_is(tmp_path, name, drove, expected):
    made = Foreign(tmp_path / name)
    assert unsplit(made.add("intervention", drove) if drove else made) is expected


@pytest.mark.parametrize(("period", "expected"), [(65, True), (40, False)])
def test_episodes_that_run_on_are_no_attempts_unless_each_starts_at_home(
    tmp_path, period, expected
):
    def state(episode, frame):
        angle = 2 * np.pi * (40 * episode + frame) / period
        return [np.sin(angle), np.cos(angle)]

    made = Foreign(tmp_path, episodes=4, length=40).add("observation.state", state)
    assert unsplit(made) is expected


def test_a_marker_splits_a_continuous_recording_into_attempts(tmp_path):
    made = Foreign(tmp_path / "rollout_sentry", episodes=2)
    made.add("start", lambda e, t: 8 * e + t in (0, 5, 11)).add("success", lambda e, t: t == 4)
    made.film(0, range(16))
    made.point([(0, 0, 0.8), (0, 0.8, 1.6)])
    episodes = made.read(mapping=TableMapping(marker="start"))
    assert [(one.index, one.origin.unsplit, one.reported_success) for one in episodes] == [
        (0, False, True),
        (1, True, False),
        (2, True, False),
        (3, False, True),
    ]
    assert shades(made.folder, episodes[3]) == [11, 12, 13, 14, 15]

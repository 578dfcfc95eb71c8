import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.label import NEW_FAILURE_MODE, Label, Segment
from robot_flywheel.labels.migrate import migrate
from robot_flywheel.labels.read import read_labels
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.schema import parse_yaml, validate

TAXONOMY = parse_yaml(
    Taxonomy,
    b"""
version: 3
failure_modes: {dropped: a, misplaced: b, tilted: c}
changes:
  2:
    failure_modes: {slid: slipped, misplaced: [misplaced, tilted]}
    phases: {approach: reach, wait: null}
  3:
    failure_modes: {slipped: dropped, fell: dropped}
""",
    "flywheel.yaml",
)


def label(mode, version=1, annotator="ana", **more):
    fields = {"episode": "ep0", "outcome": "failure", "onset": 7, "failure_mode": mode}
    return Label(annotator=annotator, taxonomy_version=version, **fields, **more)


@pytest.mark.parametrize(
    ("old", "today"),
    [
        (label("slid"), "dropped"),
        (label("fell", 2), "dropped"),
        (label("misplaced", 2), "misplaced"),
        (label(NEW_FAILURE_MODE), NEW_FAILURE_MODE),
    ],
)
def test_renames_and_merges_are_followed_across_versions(old, today):
    assert migrate([old], TAXONOMY) == ([label(today, 3)], [])


def test_a_split_or_removed_class_is_blanked_and_the_rest_kept():
    segments = (Segment("phase", "approach", 0, 5), Segment("phase", "wait", 5, 9))
    kept = label(None, 3, segments=(Segment("phase", "reach", 0, 5),))
    assert migrate([label("misplaced", segments=segments)], TAXONOMY) == ([kept], ["ep0"])


@pytest.mark.parametrize(
    ("later", "again"),
    [(label("tilted", 2, "bo"), []), (label("slid"), []), (label("slid", 1, "bo"), ["ep0"])],
    ids=["answered since", "superseded", "another old opinion"],
)
def test_an_episode_is_asked_for_until_it_has_a_new_answer(later, again):
    assert migrate([label("misplaced"), later], TAXONOMY).ask_again == again


def test_a_name_that_nothing_explains():
    with pytest.raises(InputError, match=r"changes: \{4: \{failure_modes: \{bent: NEW_NAME"):
        migrate([label("bent", 3)], TAXONOMY)


@pytest.mark.parametrize(
    ("mode", "stated", "version"),
    [("Slid", "", 1), ("fell", 3, 2), ("misplaced", 1, 1), ("misplaced", "", 3)],
)
def test_a_late_return_is_recorded_under_the_version_that_it_used(mode, stated, version):
    sheet = f"episode,outcome,failure_mode,taxonomy_version\nep0,fail,{mode},{stated}\n"
    (read,) = read_labels(sheet.encode(), "s", TAXONOMY, {"ep0": 9})
    assert (read.failure_mode, read.taxonomy_version) == (mode.lower(), version)


@pytest.mark.parametrize(
    ("plain", "message"),
    [
        ({"failure_modes": {"a b": "", "A-b": ""}}, "read the same"),
        ({"phases": {"$video": ""}}, r"rename '\$video'"),
        ({"lighting": {"Unsure": ""}}, "can always answer"),
        ({"changes": {2: {}}}, "raise `version`"),
        ({"version": 2, "changes": {2: {"phases": {"a": "raech"}}}}, "Did you mean 'reach'"),
    ],
)
def test_a_taxonomy_that_could_not_work_is_refused(plain, message):
    with pytest.raises(InputError, match=message):
        validate(Taxonomy, plain, "flywheel.yaml")

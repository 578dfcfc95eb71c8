import pytest

from robot_flywheel.labels.corrections import progress


@pytest.mark.parametrize(
    ("asked", "well", "badly", "expected"),
    [
        ("abc", "ab", "c", (2, 0, ["c"], 1, 0)),
        ("abc", "abc", "c", (3, 0, [], 1, 0)),
        ("abc", "ab", "cc", (2, 1, [], 2, 0)),
        ("abc", "", "abc", (0, 0, ["a", "b", "c"], 3, 0)),
        ("abc", "aaxy", "", (1, 0, ["b", "c"], 0, 3)),
        ("abc", "??a", "", (3, 0, [], 0, 0)),
        ("??a", "xyz", "", (2, 0, ["a"], 0, 1)),
        ("???", "??", "?", (2, 0, [None], 1, 0)),
        ("aab", "aa", "", (2, 0, ["b"], 0, 0)),
    ],
)
def test_only_a_correction_that_went_well_in_an_asked_scene_counts(asked, well, badly, expected):
    def scenes(letters):
        return [None if letter == "?" else letter for letter in letters]

    attempts = [(one, True) for one in scenes(well)] + [(one, False) for one in scenes(badly)]
    assert progress(scenes(asked), attempts) == expected

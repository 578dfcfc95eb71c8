import json

import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.labels.settings import QualitySettings
from robot_flywheel.labels.standalone.frames import read_lengths
from robot_flywheel.labels.standalone.summary import read_taxonomy, summarise
from tests.support import flywheel

CLEAN = """\
episode,annotator,outcome,grip,slipped,onset,phase,note
1,ana,failure,pinch,yes,10,reach 0-9,odd
1,bo,failure,pinch,yes,12,reach 0-11,
1,cy,success,wrap,no,,reach 0-30,
2,ana,success,wrap,no,,,
2,bo,success,wrap,no,,,
3,cy,unsure,wrap,,,,
"""
AS_SAVED = """\
Labels for March

Episode;Annotator;Outcome;Grip;Slipped;Onset;Phase;Note
1;ana;FAIL;Pinch;TRUE;10,0;reach 0-9;odd
1;bo;no; pinch;y;12;Reach 0-11;
;;;;;;;
1;cy;OK;\uff57rap;No;n/a;reach 0-30;
2;Ana;yes;WRAP;false;;;
2.0;bo;Success;wrap.;0;-;;
3;cy;?;wrap;;;;
4;;;;;;;
Total;;6;;;;;
"""
TAXONOMY = read_taxonomy(
    b"version: 2\nfailure_modes: {dropped: d, bent: b, torn: t}\n"
    b"changes: {2: {failure_modes: {fell: dropped, damaged: [bent, torn]}}}",
    "t.yaml",
)


def summary(*sheets, experts=(), **options):
    files = {f"{n}.csv": sheet.encode() for n, sheet in enumerate(sheets)}
    return summarise(files, QualitySettings(experts=experts), **options)


def warning(result, words):
    (found,) = [warning for warning in result.warnings if words in warning]
    return found


def test_any_column_is_a_field():
    result = summary(CLEAN)
    assert result.episodes[0] == {
        "episode": "1",
        "outcome": "failure",
        "grip": "pinch",
        "slipped": "yes",
        "onset": 10,
        "segments": [{"track": "phase", "label": "reach", "start": 0, "stop": 12}],
    }
    assert result.episodes[2]["outcome"] is None
    assert result.disputes == ["1"]
    assert result.agreement["outcome"] == pytest.approx(1 / 3)
    assert result.annotators[2].accuracy_by_field == {"outcome": 0, "grip": 0, "slipped": 0}


def test_a_sheet_as_people_save_it():
    assert summary(AS_SAVED) == summary(CLEAN)


def test_an_expert_settles_and_is_not_judged():
    result = summary(CLEAN, experts=("CY",))
    assert (result.episodes[0]["outcome"], result.episodes[0]["onset"]) == ("success", None)
    assert [(one.name, one.accuracy) for one in result.annotators] == [("ana", 0.5), ("bo", 0.5)]
    assert result.disputes == []


def test_a_later_file_corrects_an_earlier_one():
    result = summary(CLEAN, "episode,annotator,outcome\n3,cy,recovered")
    assert result.episodes[2]["outcome"] == "recovered"
    assert warning(result, "twice").endswith("Episode: 3.")


def test_codes_are_not_taken_for_outcome_words():
    result = summary("episode,annotator,outcome\na,x,1\nb,x,2.0\nc,x,0")
    assert [episode["outcome"] for episode in result.episodes] == ["1", "2", "0"]


def test_a_likely_slip_is_pointed_out():
    assert "Is it 'success'?" in warning(summary(CLEAN + "5,cy,sucess"), "'sucess'")


def test_a_taxonomy_migrates_old_names():
    sheet = "episode,annotator,failure_mode\n1,a,Fell\n2,a,damaged\n3,a,bent"
    result = summary(sheet, taxonomy=TAXONOMY)
    assert [episode["failure_mode"] for episode in result.episodes] == ["dropped", None, "bent"]
    assert warning(result, "split or removed in version 2").endswith("Episode: 2.")


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        (CLEAN + "2,ana,failure", {}, "line 8.* differently at 0.csv, line 5"),
        (CLEAN + "5,,failure", {}, "line 8, column annotator: it is blank"),
        (CLEAN + "5,a,failure,,,soon", {}, "line 8, onset: 'soon' is not a plain number"),
        (CLEAN + '5,a,failure,,,"1,200"', {}, "'1,200' is not a plain number"),
        (CLEAN + "5,a,failure,,,1.200", {}, "'1.200' is not a plain number"),
        ("episode,annotator,mass\n1,a,1.5\n2,a,2e-1\n3,a,#REF!", {}, "line 4, mass: '#REF!'"),
        (CLEAN + "5,a,sucess", {"taxonomy": TAXONOMY}, "line 8, outcome.*Did you mean 'success'"),
        ("episode,annotator,failure_mode\n1,a,droped", {"taxonomy": TAXONOMY}, "mean 'dropped'"),
        (CLEAN, {"experts": ("anna",)}, "Did you mean 'ana'"),
        ("episode,annotator,outcome\n1,a,", {}, "holds no label"),
        ("episode,outcome\n1,ok", {}, "no header row with the columns episode, annotator"),
        ("[{}, 3]", {}, "not a Label Studio export"),
    ],
)
def test_bad_input(sheet, options, message):
    with pytest.raises(InputError, match=message):
        summary(sheet, **options)


def test_lengths_from_a_sheet():
    result = summary(CLEAN, lengths=read_lengths(b"Episode;Length\n1;30\n2;30", "l.csv"))
    assert warning(result, "past the end").endswith("Episode: 1 (to 31 of 30 frames).")
    assert warning(result, "does not list").endswith("Episode: 3.")


def test_a_real_full_export(data):
    export = (data / "labels/label-studio-1.23-export.json").read_bytes()
    result = summarise({"export.json": export}, QualitySettings())
    outcomes = {episode["episode"]: episode["outcome"] for episode in result.episodes}
    assert outcomes == {"ep0": "success", "ep2": "failure", "ep3": "success"}
    assert [(s["start"], s["stop"]) for s in result.episodes[1]["segments"]] == [(4, 60)]
    assert result.agreement["boundaries"] == 1
    assert warning(result, "skipped").endswith("Episode: ep1.")
    assert warning(result, "Nobody").endswith("Episodes: ep4, ep9.")
    assert warning(result, "duplicate").endswith("Episode: ep0.")


def test_real_json_min_timelines_through_the_command(data):
    export = data / "labels/realman-json-min.json"
    lengths = data / "labels/realman-episodes.jsonl"
    result = flywheel("labels", export, "--lengths", lengths, "--json").json
    drawn = {
        str(task["episode"]): sorted(
            (span["start"] - 1, span["end"], region["timelinelabels"][0])
            for region in task.get("videoLabels", [])
            for span in region["ranges"]
        )
        for task in json.loads(export.read_bytes())
    }
    assert drawn == {
        episode["episode"]: [(s["start"], s["stop"], s["label"]) for s in episode["segments"]]
        for episode in result["episodes"]
    }
    assert sorted(one["labels"] for one in result["annotators"]) == [1, 161, 165, 172]
    assert result["agreement"] == {"boundaries": None}
    warnings = "\n".join(result["warnings"])
    for words in ("two annotators", "ids repeat", "409 (to 24 of 15 frames), 413", "437 (to 40"):
        assert words in warnings
    for words, episodes in (("no answers", {"478", "479"}), ("ends", {"1", "217", "219"})):
        (found,) = [warning for warning in result["warnings"] if words in warning]
        assert set(found.rstrip(".").split("Episodes: ")[1].split(", ")) == episodes


def test_the_command_prints_a_files_text_as_text(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN.replace("cy", "[/bold]"))
    assert "[/bold]" in flywheel("labels", tmp_path / "a.csv").stdout
    assert "not a file" in flywheel("labels", tmp_path, status=2).stderr

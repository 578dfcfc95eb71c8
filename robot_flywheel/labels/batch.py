"""The files that ask people for labels and corrections."""

from collections.abc import Sequence

from robot_flywheel.episodes.sheets import write_sheet
from robot_flywheel.labels.item import Item
from robot_flywheel.labels.studio_project import label_config, tasks
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.store import doors

__all__ = ["CORRECTIONS_SHEET", "LABELS_SHEET", "Item", "batch_files"]

LABELS_SHEET = "labels.csv"
CORRECTIONS_SHEET = "corrections.csv"

_ANSWERS = ("annotator", "outcome", "failure_mode", "onset", "exclude", "note")
_CONTEXT = ("batch", "recording", "episode_index", "frames", "video", "reason")
_CORRECTION_COLUMNS = ("scene", "episode", "recording", "episode_index", "reason")

_FOR_ANNOTATORS = """\
# Batch {name}

## Annotators: label the episodes in `{sheet}`

Watch each episode and fill in its row. Leave blank the rows that you do not get to.

| column | what to write |
|---|---|
| annotator | Your name. |
| outcome | `success`; `recovered` (it went wrong, then finished the job); `failure`; `unsure`. |
| failure_mode | Unless it was a success, one of the names below. |
| onset | Unless it was a success, the frame where it went wrong: seconds into it x {fps:g}. |
| exclude | `yes` if the robot should not learn from it, as with a broken recording. |
| note | Anything else. |

{modes}

A video that ends in `#t=12,20` holds several episodes, and this one runs from 12 s to 20 s.

To use Label Studio instead, create a project with `label-config.xml` as its labelling
interface, import `tasks.json`, and export as JSON (not JSON-MIN). For videos on disk, turn on
its local file serving and add their folder to the project as a local storage.

Put the sheet (CSV UTF-8 or xlsx) or the export in `{inbox}/`, or run `flywheel ingest FILE`.
"""

_FOR_OPERATORS = """
## Operators: correct the scenes in `{sheet}`

Set up each scene again and let the robot run. Take over as soon as it starts to go wrong, and
finish the job. Put the recording in `{inbox}/` with its purpose set to `correction`,
or run `flywheel ingest RECORDING --set purpose=correction`.
"""


def batch_files(
    name: str, to_label: Sequence[Item], to_correct: Sequence[Item], taxonomy: Taxonomy, fps: float
) -> dict[str, bytes]:
    """File name to content, for the batch's folder in the outbox."""
    modes = "\n".join(f"- `{mode}`: {text}" for mode, text in taxonomy.failure_modes.items())
    readme = _FOR_ANNOTATORS.format(
        name=name, sheet=LABELS_SHEET, fps=fps, modes=modes, inbox=doors.LABELS
    )
    files = {
        LABELS_SHEET: write_sheet(
            ("episode", *_ANSWERS, *_CONTEXT), (_row(item, name, fps) for item in to_label)
        ),
        "tasks.json": tasks(name, to_label, fps),
        "label-config.xml": label_config(to_label, taxonomy, fps),
    }
    if to_correct:
        files[CORRECTIONS_SHEET] = write_sheet(
            _CORRECTION_COLUMNS, (_row(item, name, fps) for item in to_correct)
        )
        readme += _FOR_OPERATORS.format(sheet=CORRECTIONS_SHEET, inbox=doors.RECORDINGS)
    return files | {"README.md": readme.encode()}


def _row(item: Item, batch: str, fps: float) -> dict[str, object]:
    return {
        "episode": item.episode,
        "batch": batch,
        "recording": item.recording,
        "episode_index": item.index,
        "frames": item.frames,
        "scene": item.scene,
        "video": item.video and item.video + item.time_fragment(fps),
        "reason": item.reason,
    }

"""The README of a batch, for someone who has nothing but its folder."""

from collections.abc import Mapping, Sequence
from html import escape

from robot_flywheel.labels.batch.brief import Brief
from robot_flywheel.labels.quality.rulings import is_adjudication
from robot_flywheel.labels.studio.interface import NO_MODE_FITS, OUTCOMES
from robot_flywheel.labels.taxonomy import CHOICES, TRACKS, Taxonomy

_FOR_ANNOTATORS = """\
# Batch {name}

{job}Each episode is one attempt by a robot at its job, or at the task shown with it. Say how it
went, and send back the sheet (CSV UTF-8 or xlsx) or Label Studio's export. You can send part of it
now and the rest later. To correct an answer, send it again. {signing}

Where an answer has been guessed, check it: guesses are often wrong. If you cannot tell, answer
`unsure`. Work alone: some episodes go to two people, to see whether they agree.

## In a browser

Open `episodes.html`, with the rest of this folder beside it. It shows each episode, takes your
answers, and saves them as a sheet. It needs no network.

## In a spreadsheet

Or watch the episodes on that page, and fill in their rows in `labels.csv`. An episode with two rows
needs two different people. Frames count from 0, at {fps:g} a second.

| column | what to write |
|---|---|
| annotator | Your name, spelt the same way each time. |
| outcome | One of the names below. |
| failure_mode | Unless it was a success, one of the names below. |
| onset | Unless it was a success, the frame where it began to go wrong. |
| exclude | `yes` if the robot should not learn from it, as with a broken recording. |
{columns}| note | Anything else. |

Leave the other columns as they are.

## In Label Studio

If the batch is not there already, create a project with `label-config.xml` as its labelling
interface, and import `tasks.json`. If this folder has `clips`, start Label Studio with
`LOCAL_FILES_SERVING_ENABLED=true` and this folder as `LOCAL_FILES_DOCUMENT_ROOT`, and add `clips`
to the project as a local storage, without syncing it. Tasks whose `opinions` is 2 need two people.

To mark frames, pick a label and drag along the clip's timeline, or along a plot if there is no
timeline. Export as JSON or JSON-MIN.

## The names, in taxonomy version {version}
"""

_FOR_PICTURES = """
## Keypoints

An episode with a picture in `frames` has points to mark on it, as exactly as you can. Mark each
once, and leave out any that you cannot see.

In `episodes.html`, click on each. In a spreadsheet, `keypoints_wanted` lists the row's points. Read
them off the file in an image editor, zoomed in but not resized, and type each name with its x and
y: `{example} 41.5 30`, with `;` between several. The top left pixel is 0 0. x runs to the right,
and y down.

In Label Studio, pick a point's name and click on the picture. If you import the tasks yourself,
serve `frames` as described for `clips`.

"""

FOR_OPERATORS = """
## For the site's operators: correct the scenes in `corrections.csv`

That sheet names the site's recordings, so leave it out when this folder goes to anyone else, and
`corrections.html` too. That page shows the scenes, if they were filmed or can be drawn.

Set up each scene again and let the robot run. Take over as soon as it starts to go wrong, and
finish the job. Put the recording in `inbox/recordings/` with its purpose set to `correction`,
or run `flywheel ingest RECORDING --set purpose=correction`.

- If you name a recording's scene, use the name in the sheet's `scene` column. A correction of
  another scene is trained on, and does not count as one of these.
- If the sheet has a column `task`, give the robot that task, in the same words.
- If the job fails even so, record that, and try the scene once more. A failed correction is not
  imitated. After two, nobody waits for that scene.
"""


def asked(taxonomy: Taxonomy) -> dict[str, dict[str, str]]:
    """Each column that takes classes, with them. An empty group gets no column."""
    groups = {str(track): group for track, group in TRACKS.items()} | dict(CHOICES)
    classes = {column: taxonomy.classes(group) for column, group in groups.items()}
    modes = classes.pop("failure_mode") | NO_MODE_FITS
    return {"outcome": OUTCOMES, "failure_mode": modes} | {c: v for c, v in classes.items() if v}


def on_signing(batch: str, people: Sequence[str]) -> str:
    """Whose answers count, if not everyone's."""
    if is_adjudication(batch):
        return "Sign with your own name. You can settle any episode that you did not label."
    return f"Give the annotator's name as {' or '.join(people)}." if people else ""


def for_annotators(name: str, taxonomy: Taxonomy, fps: float, brief: Brief) -> str:
    classes = asked(taxonomy)
    columns = "".join(
        f"| {column} | {_how(column, names)} |\n"
        for column, names in classes.items()
        if column not in ("outcome", "failure_mode")
    )
    text = _FOR_ANNOTATORS.format(
        name=name,
        job=f"The robot's job: {_plain(brief.job)}\n\n" if brief.job else "",
        signing=_plain(on_signing(name, brief.people)),
        fps=fps,
        columns=columns,
        version=taxonomy.version,
    )
    for column, names in classes.items():
        text += f"\n### {column}\n\n{_listed(names)}"
    return text


def for_pictures(taxonomy: Taxonomy) -> str:
    return _FOR_PICTURES.format(example=next(iter(taxonomy.points))) + _listed(taxonomy.points)


def _listed(names: Mapping[str, str]) -> str:
    return "".join(f"- `{word}`: {_plain(meaning)}\n" for word, meaning in names.items())


def _how(column: str, names: Mapping[str, str]) -> str:
    if column not in TRACKS:
        return "One of the names below."
    first, last = next(iter(names)), next(reversed(list(names)))
    if column == "event":
        return f"Each name with its frame: `{first} 41; {last} 90`."
    return f"Each name with its first and last frame: `{first} 0-39; {last} 40-55`."


def _plain(text: str) -> str:
    """So that a Markdown viewer finds no tag, link or image in it."""
    return escape(" ".join(text.split()), quote=False).replace("[", "&#91;")

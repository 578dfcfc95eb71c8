"""The names on which what is sent to Label Studio and what comes back agree."""

TASKS_FILE = "tasks.json"
CONFIG_FILE = "label-config.xml"
LOCAL_FILES = "/data/local-files/?d="
"""Label Studio serves what follows from its document root, which is the batch's folder."""

MARKS = "marks"
"""Label Studio draws with only the first of a video's timeline controls, so this one serves all
tracks. Its labels name theirs, as in `phase: reach`."""

WENT_WRONG = "went wrong"
"""The one label of the `onset` track."""

EPISODE_KEYS = ("episode", "episode_id", "episode_index")
"""Ours is the first. The others are common in projects that people set up themselves."""

PULLED_AT = "pulled_at"
"""On each task of a file that `studio pull` wrote."""

PLOT_AXIS = "plot_axis"
"""It is "frame" where ranges drawn on plots are in frames, and not in a unit of time."""

SHOWN_KEYS = (
    "about",
    "instruction",
    "video",
    "player",
    "signals",
    "first_frame",
    "keypoints_wanted",
)
TASK_KEYS = ("batch", "taxonomy_version", "opinions", PLOT_AXIS, *SHOWN_KEYS)

"""The keys of a task's data, on which what is sent to Label Studio and what comes back agree."""

EPISODE_KEYS = ("episode", "episode_id", "episode_index")
"""Ours is the first. The others are common in projects that people set up themselves."""

PLOT_AXIS = "plot_axis"
"""It is "frame" where ranges drawn on plots are in frames, and not in a unit of time."""

SHOWN_KEYS = ("about", "video", "player", "signals")
TASK_KEYS = ("batch", "taxonomy_version", "frames", PLOT_AXIS, *SHOWN_KEYS)

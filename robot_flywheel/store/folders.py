"""The inboxes and outboxes through which the site and the flywheel exchange files."""

RECORDINGS = "inbox/recordings"
LABELS = "inbox/labels"
OUTCOMES = "inbox/outcomes"
BATCHES = "outbox/batches"
TRIALS = "outbox/trials"
RELEASES = "releases"
TRIAL_KEYS = f"{RELEASES}/trials"
"""Whatever says which release a code means. It is for robots, and operators are not handed it."""

INBOXES = (RECORDINGS, LABELS, OUTCOMES)
ALL = (*INBOXES, BATCHES, TRIALS, RELEASES)

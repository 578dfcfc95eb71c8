"""The six places where the site and the flywheel meet."""

RECORDINGS = "inbox/recordings"
LABELS = "inbox/labels"
OUTCOMES = "inbox/outcomes"
BATCHES = "outbox/batches"
TRIALS = "outbox/trials"
RELEASES = "releases"

INBOXES = (RECORDINGS, LABELS, OUTCOMES)
ALL = (*INBOXES, BATCHES, TRIALS, RELEASES)

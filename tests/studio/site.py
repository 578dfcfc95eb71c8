"""The made-up account, and batches of a real robot's episodes."""

from itertools import islice

from robot_flywheel.episodes.recording import read_recording
from robot_flywheel.episodes.video import clip
from robot_flywheel.labels.batch import Item, batch_files
from robot_flywheel.labels.label import Label, Segment
from robot_flywheel.labels.taxonomy import Taxonomy
from robot_flywheel.store.local import LocalStore

EMAIL, PASSWORD, TOKEN = "ana@example.com", "made-up-password", "made0up0token0123456789"
MARKUP = '<img src=x onerror="window.ran=1"> $video & co'
TAXONOMY = Taxonomy(lighting={"normal": MARKUP, "dim": "Too dark."})
GUESS = Label(
    episode="",
    annotator="guess",
    taxonomy_version=1,
    outcome="failure",
    failure_mode="dropped",
    onset=30,
    segments=(Segment("phase", "reach", 0, 20),),
)


def write_batch(store, name, data, filmed):
    """Two Dobot episodes, of which the first `filmed` have clips. Gives its folder and lengths."""
    source = LocalStore(data / "lerobot")
    recording = read_recording(source, "dobot-cr5-v2.1")
    items = []
    for number, episode in enumerate(islice(recording.episodes(), 2)):
        (ref,) = episode.videos.values()
        video = clip(source, ref, len(episode), recording.channels.fps) if number < filmed else None
        guess = GUESS if number == 0 else None
        context = (episode.id, "monday", episode.index, len(episode), MARKUP, None)
        items.append(Item(*context, guess, episode, video, opinions=number + 1))
    folder = f"outbox/batches/{name}"
    for file, content in batch_files(name, items, [], TAXONOMY, recording.channels).items():
        store.put(f"{folder}/{file}", content)
    return folder, {item.episode: item.frames for item in items}

"""Which links a dataset may hold. Whatever a link names is read, copied and exported with it."""

from pathlib import Path

from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store
from robot_flywheel.store.local import LocalStore


def refuse_links_out(store: Store, root: str) -> None:
    """A path in the metadata that stays inside the dataset could still name a link that leaves."""
    if not isinstance(store, LocalStore):
        return
    folder = (store.root / root).resolve()
    allowed = [folder, *_hub_blobs(folder)]
    for entry in store.list(root):
        path = store.root / entry.key
        if not any(map(path.resolve().is_relative_to, allowed)):
            raise InputError(
                f"{path} is reached by a link that leads outside the dataset. If you trust it, "
                "put the file in its place, as `cp -rL` does."
            )


def _hub_blobs(folder: Path) -> list[Path]:
    """In the Hub's cache, `datasets--NAME/snapshots/COMMIT/` holds links to `datasets--NAME/blobs`.

    Those may lead on to blobs that the whole cache shares. The folders are not resolved, so
    nothing counts as inside a `blobs` that is itself a link.
    """
    blobs = []
    for above in folder.parents:
        if above.name == "snapshots" and above.parent.name.startswith("datasets--"):
            blobs += [above.parent / "blobs", above.parent.parent / "blobs"]
    return blobs

"""An environment's spaces, kept so that only the work that runs it has to start it."""

from contextlib import suppress

from robot_flywheel import progress
from robot_flywheel.envs.pool import EnvError, leased
from robot_flywheel.envs.source import EnvSource
from robot_flywheel.envs.spaces import Spaces
from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.sim.scenes import seed_of

_FILE = "environment.json"
PATIENCE_S = 10.0
"""For one that has been edited. If it is slower, its new spaces are found when it is next run."""
_known: dict[EnvSource, Spaces] = {}


class _Kept(Frozen):
    format_version: int = 1
    name: str
    digest: int
    spaces: Spaces


def spaces_of(source: EnvSource) -> Spaces:
    """One that has broken keeps its last spaces, so that it holds up no rollback or monitoring."""
    kept = _kept(source)
    if kept and kept.digest == _digest(source):
        return kept.spaces
    if not (spaces := _known.get(source)):
        try:
            with leased(source, PATIENCE_S) if kept else leased(source) as worker:
                spaces = _known[source] = worker.spaces
        except InputError as error:
            if not kept:
                raise
            progress.say("warning", f"{error} Only the stages that run it are held up.")
            spaces = kept.spaces
    _keep(source, spaces)
    return spaces


def refresh(source: EnvSource, spaces: Spaces) -> None:
    """With what a running copy says."""
    _known[source] = spaces
    _keep(source, spaces)


def require_unchanged(source: EnvSource, expected: Spaces, found: Spaces) -> None:
    """Its packages, and the files that it imports, can change without our seeing it."""
    if changed := [
        key for key in Spaces.model_fields if getattr(found, key) != getattr(expected, key)
    ]:
        refresh(source, found)
        raise EnvError(
            f"The environment {source.name} has changed its {' and '.join(changed)} since it last "
            "started. Run `flywheel check`. On Dask, install the same packages on every worker."
        )


def _digest(source: EnvSource) -> int:
    return seed_of(source.python, source.text)


def _kept(source: EnvSource) -> _Kept | None:
    with suppress(OSError, InputError):
        if source.state:
            kept = parse_json(_Kept, (source.state / _FILE).read_bytes(), _FILE)
            return kept if kept.name == source.name else None
    return None


def _keep(source: EnvSource, spaces: Spaces) -> None:
    """One that is half written, or cannot be, only costs a start."""
    with suppress(OSError):
        if source.state:
            source.state.mkdir(exist_ok=True)
            kept = _Kept(name=source.name, digest=_digest(source), spaces=spaces)
            (source.state / _FILE).write_text(kept.model_dump_json())

"""Every recorded episode that a project has: a row of facts each, with the arrays stored apart."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, Final, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from robot_flywheel.catalogue.splits import assign_splits, maybe_seen
from robot_flywheel.config.settings import SplitSettings
from robot_flywheel.episodes.episode import PLANNED_SCENE, Episode, Origin, Purpose, Split, VideoRef
from robot_flywheel.episodes.identity import KnownEpisode, content_id
from robot_flywheel.episodes.pack import PACK_FRAMES, Pack, layout, read_pack, write_pack
from robot_flywheel.episodes.parquet import decode, encode
from robot_flywheel.errors import InputError
from robot_flywheel.robot.image_encoder import ImageEncoder
from robot_flywheel.robot.reencode import reencode
from robot_flywheel.schema import check_version
from robot_flywheel.state.record import Data
from robot_flywheel.store.base import Store
from robot_flywheel.store.objects import Objects

_VERSION = 2
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "recording": pa.string(),
        "episode_index": pa.int64(),
        "name": pa.string(),
        "frames": pa.int64(),
        "seconds": pa.float64(),  # from its first frame to its last
        "takeover_frames": pa.int64(),
        "reported_success": pa.bool_(),
        "confidence": pa.float64(),  # the episode's lowest
        "purpose": pa.string(),
        "task": pa.string(),
        "task_changes": pa.string(),  # JSON, for an episode with several: first frame to task
        "robot": pa.string(),
        "release": pa.string(),
        "canary": pa.bool_(),
        "unsplit": pa.bool_(),
        "day": pa.date32(),
        "started_at": pa.timestamp("us", "UTC"),
        "operator": pa.string(),
        "scene": pa.string(),
        "conditions": pa.string(),  # JSON: name to value
        "videos": pa.string(),  # JSON: camera to the fields of its VideoRef
        "cycle": pa.int64(),
        "split": pa.string(),
        "split_by": pa.string(),
        "pack": pa.string(),  # the digest of the object that holds its arrays
        "pack_start": pa.int64(),
        "former_purpose": pa.string(),  # of a withdrawn episode
        "world": pa.string(),
        "simulated_purpose": pa.string(),  # what a simulated episode was recorded for
        "perturbation": pa.string(),  # JSON, for an episode that explores: the action's offsets
        "exploration_chance": pa.float64(),
    }
)
WITHDRAWN = "withdrawn"
"""As its purpose, so that nothing selects it. It keeps its row, for lineage and for its labels."""
SIMULATED: Final = "simulated"
"""The purpose of every episode from the user's own simulator, so that nothing takes it for
production, a correction or a demonstration. It is in no view but the one of this name."""
_AS_IN_ORIGIN = tuple(
    key
    for key in Origin.model_fields
    if key not in ("name", "conditions", "clipped_frames", "perturbation")
)


class CatalogueRow(NamedTuple):
    row: dict[str, Any]

    @property
    def episode_index(self) -> int:
        return int(self.row["episode_index"])

    @property
    def origin(self) -> Origin:
        purposes = (self.row[key] for key in ("simulated_purpose", "former_purpose", "purpose"))
        row = self.row | {"purpose": next(filter(None, purposes))}
        return Origin(
            name=None if row["name"] == str(row["episode_index"]) else row["name"],
            conditions=json.loads(row["conditions"]),
            perturbation=json.loads(row["perturbation"] or "[]"),
            **{key: row[key] for key in _AS_IN_ORIGIN},
        )

    def is_of(self, episode: Episode, purpose: Purpose) -> bool:
        """Whether cataloguing the episode afresh would give the same facts."""
        return _facts(_with_purpose(episode, purpose)).items() <= self.row.items()


@dataclass(frozen=True, eq=False)
class Catalogue:
    _objects: Objects
    table: pd.DataFrame
    """Indexed by episode id, in order of arrival."""
    _encoder_and_store: tuple[ImageEncoder, Store] | None = None

    @classmethod
    def load(cls, objects: Objects, digest: str | None) -> "Catalogue":
        """The catalogue saved as `digest`, or an empty one."""
        if digest is None:
            return cls(objects, _to_pandas(_SCHEMA.empty_table()))
        table = decode(objects.get(digest))
        version = int(table.schema.metadata[b"format_version"])
        check_version(version, _VERSION, f"The catalogue in {objects.store.locate()}")
        rows = _to_pandas(_migrated(table))
        # Version 1 could hold a whole task out of training.
        return cls(objects, assign_splits(rows, SplitSettings()) if version == 1 else rows)

    def save(self) -> str:
        metadata = {"format_version": str(_VERSION)}
        return self._objects.put(encode(_to_arrow(self.table).replace_schema_metadata(metadata)))

    def add(
        self,
        recordings: Iterable[tuple[str, Iterable[Episode]]],
        *,
        cycle: int,
        purpose: Purpose,
        splits: SplitSettings,
        afresh: bool = False,
        registered_on: date | None = None,
    ) -> "Catalogue":
        """A catalogue that also has the episodes that this one lacks, each given its split.

        `purpose` is for episodes whose origin gives none. With `afresh`, one that it has already
        is catalogued again in its row, where it keeps its cycle and split.
        """
        tables = []
        for batch in _batches(_unseen(recordings, purpose, () if afresh else self.table.index)):
            pack = self._objects.put(write_pack([episode for _, _, episode in batch]))
            rows, start = [], 0
            for id_, recording, episode in batch:
                place = {"recording": recording, "cycle": cycle, "pack": pack, "pack_start": start}
                rows.append({"id": id_, **place, **_facts(episode)})
                start += len(episode)
            tables.append(pa.Table.from_pylist(rows, _SCHEMA))
        if not tables:
            return self
        given, old = _to_pandas(pa.concat_tables(tables)), self.table
        again = given.index.isin(old.index)
        for column in ("cycle", "split", "split_by"):
            given.loc[again, column] = old[column][given.index[again]]
        no_trial = given["split_by"].eq("trial") & given["purpose"].ne("trial")
        given.loc[no_trial, ["split", "split_by"]] = None
        table = _to_pandas(pa.concat_tables(map(_to_arrow, (old.drop(given.index[again]), given))))
        table = table.loc[old.index.append(given.index[~again])]
        real, seen = table["world"].ne(SIMULATED), maybe_seen(table, registered_on)
        judges, placed = real & ~seen, ["split", "split_by"]
        table.loc[judges, placed] = assign_splits(table[judges], splits)[placed]
        table.loc[~real | (seen & table["split"].isna()), placed] = "training", "block"
        return replace(self, table=table)

    def withdraw(self, ids: Collection[str]) -> "Catalogue":
        table = self.table
        chosen = table.index.isin(ids) & table["purpose"].ne(WITHDRAWN)
        former = table["former_purpose"].mask(chosen, table["purpose"])
        purpose = table["purpose"].mask(chosen, WITHDRAWN)
        return replace(self, table=table.assign(purpose=purpose, former_purpose=former))

    def restore(self, ids: Collection[str]) -> "Catalogue":
        table = self.table
        chosen = table.index.isin(ids) & table["purpose"].eq(WITHDRAWN)
        purpose = table["purpose"].mask(chosen, table["former_purpose"])
        former = table["former_purpose"].mask(chosen)
        return replace(self, table=table.assign(purpose=purpose, former_purpose=former))

    def without_video(self, ids: Collection[str]) -> "Catalogue":
        videos = self.table["videos"].mask(self.table.index.isin(ids), "{}")
        return replace(self, table=self.table.assign(videos=videos))

    @cached_property
    def withdrawn(self) -> frozenset[str]:
        return frozenset(self.table.index[self.table["purpose"].eq(WITHDRAWN)].tolist())

    def counted_in(self, data: Data) -> Data:
        """`data`, with this catalogue's digest and counts."""
        return data.but(
            catalogue=self.save() if len(self.table) else None,
            episodes=len(self.table),
            withdrawn_episodes=len(self.withdrawn),
            frames=int(self.table["frames"][self.table["purpose"].ne(WITHDRAWN)].sum()),
        )

    def stored(self, ids: Iterable[str]) -> dict[str, CatalogueRow]:
        return {row["id"]: CatalogueRow(row) for row in _to_arrow(self._select(ids)).to_pylist()}

    def known(self) -> Iterator[KnownEpisode]:
        table = _to_arrow(self.table)
        ids, *facts = (table[name].to_pylist() for name in KnownEpisode._fields if name != "place")
        return map(KnownEpisode, ids, range(len(ids)), *facts)

    def view(self, *splits: Split | Literal["simulated"]) -> "Catalogue":
        """Only those splits. No other episode can be loaded through it.

        A scene can be run twice, as when it is corrected. If either run is held out, the other is
        in no view.
        """
        table, held_out = self.table, self.table["split"].eq("holdout")
        twin = table["scene"].isin(table["scene"][held_out].dropna()) & ~held_out
        split = table["split"].mask(table["purpose"].eq(SIMULATED), SIMULATED)
        shown = split.isin(splits) & table["purpose"].ne(WITHDRAWN) & ~twin
        return replace(self, table=table[shown])

    def through(self, image_encoder: ImageEncoder | None, store: Store) -> "Catalogue":
        """A catalogue whose episodes have the camera's channel recomputed from video by this
        encoder.

        They keep their ids. Logged values are kept for an episode with no video, and for all if the
        encoder is None or frozen.
        """
        return replace(
            self,
            _encoder_and_store=(image_encoder, store)
            if image_encoder and not image_encoder.is_frozen
            else None,
        )

    def episodes(self, ids: Iterable[str]) -> list[Episode]:
        """In the order asked, reading each pack once."""
        selected = self._select(ids)
        rows = _to_arrow(selected).to_pylist()
        loaded: dict[int, Episode] = {}
        for digest, positions in selected.groupby("pack").indices.items():
            where = f"The pack {digest} in {self._objects.store.locate()}"
            pack = read_pack(self._objects.get(digest), where)
            loaded |= {position: _episode(rows[position], pack) for position in positions}
        episodes = [loaded[position] for position in range(len(rows))]
        if self._encoder_and_store:
            return [one.episode for one in reencode(*self._encoder_and_store, episodes)]
        return episodes

    def stream(self, ids: Iterable[str]) -> Iterator[Episode]:
        """In the order asked, about a pack's worth at a time. The table's order is quickest."""
        frames = self._select(ids)["frames"]
        for _, part in frames.groupby(frames.to_numpy().cumsum() // PACK_FRAMES):
            yield from self.episodes(part.index)

    def _select(self, ids: Iterable[str]) -> pd.DataFrame:
        wanted = list(ids)
        positions = self.table.index.get_indexer(wanted)
        if (positions < 0).any():
            raise InputError(
                f"{wanted[positions.argmin()]!r} is not among these {len(self.table):,} episodes."
            )
        return self.table.iloc[positions]


_Arrival = tuple[str, str, Episode]
"""An episode after its id and its recording's name."""


def _unseen(
    recordings: Iterable[tuple[str, Iterable[Episode]]], purpose: Purpose, known: Iterable[str]
) -> Iterator[_Arrival]:
    seen = set(known)
    for recording, episodes in recordings:
        for episode in episodes:
            if episode.id not in seen:
                seen.add(episode.id)
                yield episode.id, recording, _with_purpose(episode, purpose)


def _with_purpose(episode: Episode, default: Purpose) -> Episode:
    corrects = bool(episode.takeover.all())
    if episode.origin.world == SIMULATED:  # these are delivered only to be imitated
        default, corrects = "demonstration", bool(episode.takeover.any()) and not corrects
    purpose = episode.origin.purpose or ("correction" if corrects else default)
    if episode.origin.perturbation and purpose == "production":
        purpose = "exploration"
    if PLANNED_SCENE.fullmatch(episode.origin.scene or ""):
        purpose = "trial"
    if purpose != episode.origin.purpose:
        episode = replace(episode, origin=episode.origin.model_copy(update={"purpose": purpose}))
    if episode.origin.purpose == "demonstration":
        episode = replace(episode, takeover=np.ones(len(episode), bool))
    return episode


def _batches(arrivals: Iterable[_Arrival]) -> Iterator[Sequence[_Arrival]]:
    """Runs of episodes that fit one pack."""
    batch: list[_Arrival] = []
    frames, widths = 0, None
    for id_, recording, episode in arrivals:
        if batch and (frames + len(episode) > PACK_FRAMES or layout(episode) != widths):
            yield batch
            batch, frames = [], 0
        batch.append((id_, recording, episode))
        frames, widths = frames + len(episode), layout(episode)
    if batch:
        yield batch


def _facts(episode: Episode) -> dict[str, Any]:
    origin = episode.origin
    simulated = origin.world == SIMULATED
    return {key: getattr(origin, key) for key in _AS_IN_ORIGIN} | {
        "purpose": SIMULATED if simulated else origin.purpose,
        "simulated_purpose": origin.purpose if simulated else None,
        "episode_index": episode.index,
        "name": origin.name or str(episode.index),
        "frames": len(episode),
        "seconds": float(episode.timestamps[-1] - episode.timestamps[0]),
        "takeover_frames": np.count_nonzero(episode.takeover),
        "reported_success": episode.reported_success,
        "confidence": None if episode.confidence is None else float(episode.confidence.min()),
        "day": origin.day or (origin.started_at and origin.started_at.date()),
        "task_changes": json.dumps(episode.task_changes) if episode.task_changes else None,
        "conditions": json.dumps(origin.conditions, sort_keys=True),
        "perturbation": json.dumps(origin.perturbation) if origin.perturbation else None,
        "videos": json.dumps(episode.videos, sort_keys=True),
    }


def _episode(row: dict[str, Any], pack: Pack) -> Episode:
    arrays = pack.cut(row["pack_start"], row["frames"])
    return Episode(
        index=row["episode_index"],
        timestamps=arrays.timestamps,
        observations=arrays.observations,
        action=arrays.action,
        takeover=arrays.takeover,
        confidence=None if row["confidence"] is None else arrays.confidence,
        reported_success=row["reported_success"],
        origin=CatalogueRow(row).origin,
        task_changes={
            int(at): text for at, text in json.loads(row["task_changes"] or "{}").items()
        },
        known_as=None if row["id"] == content_id(row["id"]) else row["id"],
        videos={camera: VideoRef(*ref) for camera, ref in json.loads(row["videos"]).items()},
    )


def _migrated(table: pa.Table) -> pa.Table:
    """The columns that an earlier version lacks are empty."""
    return pa.concat_tables([_SCHEMA.empty_table(), table], promote_options="default")


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas().set_index("id")
    return frame.astype({"reported_success": "boolean"})


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    table = pa.Table.from_pandas(frame.reset_index(), _SCHEMA, preserve_index=False)
    return table.replace_schema_metadata().combine_chunks()

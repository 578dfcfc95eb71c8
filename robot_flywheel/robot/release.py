"""Releases as they lie in `releases/`: a folder for each, and `current.json`."""

import io
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, Literal, Self

from pydantic import Field

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.episodes.policy import Policy
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.adapter import Adapter, AdapterPolicy, CannotRun
from robot_flywheel.robot.checkpoint import File, Listing, Opener, fetch, verify
from robot_flywheel.robot.image_encoder import CameraPolicy, ImageEncoder
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import folders
from robot_flywheel.store.base import Store
from robot_flywheel.store.objects import digest_of

MANIFEST = "manifest.json"
WEIGHTS = "policy.onnx"
ENCODER = "encoder.onnx"
LISTING = "checkpoint.json"
CHECKPOINT = "checkpoint"
"""The folder of an external release that holds the files in its listing."""


class Lineage(Frozen):
    cycle: int
    parent: str | None = Field(description="The release whose weights training started from.")
    digests: dict[str, str] = Field(description="The settings and data that it was trained on.")


class Manifest(Frozen):
    format_version: int = 1
    version: str
    kind: Literal["onnx", "outside"] = "onnx"
    digest: str = Field(description=f"SHA-256 of {WEIGHTS}, or of {LISTING} if outside.")
    encoder: str | None = Field(None, description=f"SHA-256 of {ENCODER}, if it has a camera.")
    job: str
    channels: Channels
    lineage: Lineage

    @property
    def weights_file(self) -> str:
        return WEIGHTS if self.kind == "onnx" else LISTING


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    weights: bytes
    """What the digest is of: the ONNX graph, or the listing of an external checkpoint."""
    source: Opener | None = field(default=None, compare=False)
    """Opens a file of an external checkpoint."""
    adapter: Adapter | None = field(default=None, compare=False)
    encoder: bytes | None = None

    def through(self, adapter: Adapter | None) -> Self:
        """To be run by this adapter, if it is outside. A release never names a command itself."""
        return replace(self, adapter=adapter)

    def policy(self) -> Policy:
        """A fresh policy, for a real robot. An external release with no adapter is `CannotRun`."""
        return self.onnx(real=True) if self._is_onnx else self.adapted(real=True)

    def simulated(self) -> Policy:
        """The same, told that it is in the training simulator."""
        return self.onnx(real=False) if self._is_onnx else self.adapted(real=False)

    def deployed_in_simulation(self) -> Policy:
        """Told that it is at the site, as on a robot, but looking through a simulated camera."""
        image_encoder = self.image_encoder(real=False) if self._is_onnx else None
        return (
            CameraPolicy(OnnxPolicy(self.weights), image_encoder)
            if image_encoder
            else self.policy()
        )

    def onnx(self, real: bool) -> OnnxPolicy | CameraPolicy:
        policy, image_encoder = OnnxPolicy(self.weights, real), self.image_encoder(real)
        return CameraPolicy(policy, image_encoder) if image_encoder else policy

    def image_encoder(self, real: bool = True) -> ImageEncoder | None:
        return ImageEncoder(self.encoder, self.manifest.channels, real) if self.encoder else None

    def adapted(self, real: bool) -> AdapterPolicy:
        manifest = self.manifest
        if self.adapter is None:
            raise CannotRun(
                f"{manifest.version} is an external checkpoint, and no adapter is set to run it."
            )
        checkpoint = self.unpack(self.adapter.checkpoints)
        return AdapterPolicy(self.adapter, checkpoint, manifest.channels, manifest.job, real)

    def unpack(self, folder: str | Path) -> Path:
        """The checkpoint on local disk, verified, in a folder under `folder` named by its digest.

        For an ONNX release, that folder holds policy.onnx.
        """
        version, digest = self.manifest.version, self.manifest.digest
        target = Path(folder).absolute() / digest[:16]
        if self._is_onnx:
            graph = File(path=WEIGHTS, size=len(self.weights), digest=digest)
            fetch(graph, lambda _: io.BytesIO(self.weights), version, target)
        if encoder := self.encoder:
            graph = File(path=ENCODER, size=len(encoder), digest=digest_of(encoder))
            fetch(graph, lambda _: io.BytesIO(encoder), version, target)
        for file in self.listed():
            fetch(file, self._open, version, target)
        return target

    def listed(self) -> tuple[File, ...]:
        """The files of an external checkpoint. An ONNX release has none."""
        where = f"{LISTING} of {self.manifest.version}"
        return () if self._is_onnx else parse_json(Listing, self.weights, where).files

    def files(self, with_checkpoint: bool = True) -> dict[str, bytes]:
        """Key to content, with the manifest last so that it never names absent weights.

        An external checkpoint may not fit in memory: `copy_to` streams the same files.
        """
        files, manifest = {}, self.manifest.model_dump_json(indent=2).encode()
        for file in self.listed() if with_checkpoint else ():
            with self._open(file) as stream:
                files[self._key(f"{CHECKPOINT}/{file.path}")] = stream.read()
        weights = self._key(self.manifest.weights_file)
        files |= {self._key(ENCODER): self.encoder} if self.encoder else {}
        return files | {weights: self.weights, self._key(MANIFEST): manifest}

    def copy_to(self, store: Store) -> None:
        """Publish it there, where `load_release` finds it. Safe to repeat."""
        for file in self.listed():
            with self._open(file) as stream:
                store.put(self._key(f"{CHECKPOINT}/{file.path}"), stream)
        for key, data in self.files(with_checkpoint=False).items():
            store.put(key, data)

    @property
    def _is_onnx(self) -> bool:
        return self.manifest.kind == "onnx"

    def _key(self, name: str) -> str:
        return f"{folders.RELEASES}/{self.manifest.version}/{name}"

    def _open(self, file: File) -> BinaryIO:
        assert self.source, "an external release is loaded with the place of its files"
        return self.source(file)


def load_release(store: Store, version: str, digest: str | None = None) -> Release:
    """Refuses weights that differ from their manifest, or from `digest` if one is given."""
    if not re.fullmatch(r"v\d+", version):
        raise InputError(f"{version!r} is not a release. Releases are named v1, v2 and so on.")
    key = f"{folders.RELEASES}/{version}"
    manifest = parse_json(Manifest, store.get(f"{key}/{MANIFEST}"), store.locate(key))
    weights = store.get(f"{key}/{manifest.weights_file}")
    encoder = store.get(f"{key}/{ENCODER}") if manifest.encoder else None
    is_whole = {digest_of(weights), digest or manifest.digest} == {manifest.digest}
    if not is_whole or (encoder is not None and digest_of(encoder) != manifest.encoder):
        raise FlywheelError(
            f"{store.locate(key)} is not the release that was published: its digest differs. "
            "Restore the folder from a backup."
        )
    if manifest.kind == "onnx":
        return Release(manifest, weights, encoder=encoder)

    def source(file: File) -> BinaryIO:
        return store.open(f"{key}/{CHECKPOINT}/{file.path}")

    release = Release(manifest, weights, source)
    for file in release.listed():
        verify(file, source, store.locate(key))
    return release

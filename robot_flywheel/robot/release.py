"""Releases as they lie in `releases/`: a folder for each, and `current.json`."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from robot_flywheel.episodes.channels import Channels
from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.robot.runtime import OnnxPolicy
from robot_flywheel.schema import Frozen, parse_json
from robot_flywheel.store import doors
from robot_flywheel.store.base import Store
from robot_flywheel.store.objects import digest_of

MANIFEST = "manifest.json"
WEIGHTS = "policy.onnx"


class Lineage(Frozen):
    cycle: int
    parent: str | None = Field(description="The release whose weights training started from.")
    digests: dict[str, str] = Field(description="The settings and data that it was trained on.")


class Manifest(Frozen):
    format_version: int = 1
    version: str
    kind: Literal["onnx"] = "onnx"
    digest: str = Field(description=f"SHA-256 of {WEIGHTS}.")
    job: str
    channels: Channels
    lineage: Lineage


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    weights: bytes

    def policy(self) -> OnnxPolicy:
        """A fresh policy, for a real robot."""
        return OnnxPolicy(self.weights, real=True)

    def simulated(self) -> OnnxPolicy:
        """The same, told that it is in the training simulator."""
        return OnnxPolicy(self.weights, real=False)

    def files(self) -> dict[str, bytes]:
        """Key to content, with the manifest last so that it never names absent weights."""
        folder = f"{doors.RELEASES}/{self.manifest.version}"
        manifest = self.manifest.model_dump_json(indent=2).encode()
        return {f"{folder}/{WEIGHTS}": self.weights, f"{folder}/{MANIFEST}": manifest}


def load_release(store: Store, version: str, digest: str | None = None) -> Release:
    """Refuses weights that differ from their manifest, or from `digest` if one is given."""
    if not re.fullmatch(r"v\d+", version):
        raise InputError(f"{version!r} is not a release. Releases are named v1, v2 and so on.")
    key = f"{doors.RELEASES}/{version}"
    manifest = parse_json(Manifest, store.get(f"{key}/{MANIFEST}"), store.locate(key))
    weights = store.get(f"{key}/{WEIGHTS}")
    if {digest_of(weights), digest or manifest.digest} != {manifest.digest}:
        raise FlywheelError(
            f"{store.locate(key)} is not the release that was published: its digest differs. "
            "Restore the folder from a backup."
        )
    return Release(manifest, weights)

"""Three releases with one policy. Their encoders differ in what they were taught."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from robot_flywheel.catalogue.project_data import ProjectData
from robot_flywheel.cells.pick_place_vision.cell import PickPlaceVision
from robot_flywheel.cells.pick_place_vision.hazards import dazzled
from robot_flywheel.models.encoders.keypoints import encoder_from_checkpoint, encoder_to_onnx
from robot_flywheel.models.encoders.train import LabelledImages, fit_geometry, train_encoder
from robot_flywheel.sim.scenes import Scenes
from robot_flywheel.stage.context import Context
from robot_flywheel.tasks.simulation import check_in_simulation
from robot_flywheel.tasks.stress import check_under_stress

pytestmark = pytest.mark.camera

INCUMBENT, SOUND, MISLED = "v2", "v3", "v4"


def encoders(start):
    """The incumbent misjudges distances across the belt, which both candidates mend.

    The marks that one of them learned from were wrong wherever there was glare.
    """
    cell, count = PickPlaceVision(), 500
    scenes = cell.draw(Scenes.numbered(count, 100)).with_values({"with glare": np.ones(count)})
    clean = LabelledImages.of([cell.sight.shots(scenes)])
    glaring = clean._replace(pictures=dazzled(clean.pictures, scenes, clean.keypoints[:, 0]))
    # Too high, since an error to one side cancels when the encoder also looks in a mirror.
    mismarked = glaring._replace(keypoints=clean.keypoints + np.array([0, -18]))
    sound, misled = (
        train_encoder(start, [(clean, 8), (marked, 8)], 300, 100) for marked in (glaring, mismarked)
    )
    stretched = clean._replace(elements=clean.elements * [1.35, *[1] * 7])
    for version, encoder, fitted_to in (
        (INCUMBENT, sound, stretched),
        (SOUND, sound, clean),
        (MISLED, misled, clean),
    ):
        fit_geometry(encoder, fitted_to, fitted_to)
        yield version, encoder_to_onnx(encoder)


@pytest.fixture(scope="module")
def checks(begun):
    """The first two checks' results for a candidate."""
    project, record = begun.project, begun.project.record()
    first, manifest = record.release("v1"), ProjectData(project, record).release("v1").manifest
    put, checkpoint = project.objects.put, project.objects.get(first.encoder_checkpoint)
    for version, graph in encoders(encoder_from_checkpoint(checkpoint, manifest.channels)):
        its = manifest.but(version=version, encoder=put(graph)).model_dump_json().encode()
        entry = first.but(version=version, manifest=put(its))
        record = record.but(releases=[*record.releases, entry])

    def climb(candidate):
        cycle = record.cycles[-1].but(incumbent=INCUMBENT, candidate=candidate)
        context = Context(project, record.with_cycle(cycle), "stress", datetime.now(UTC))
        return check_in_simulation.fn(context), check_under_stress.fn(context)

    return climb


def wins(clean):
    drop = json.loads(clean.outputs["simulation.json"])["drop"]
    return clean.status == "done" and drop["gained"] >= drop["lost"] + 5


def test_a_candidate_that_wins_on_clean_pictures_and_loses_under_glare_is_rejected(checks):
    clean, stress = checks(MISLED)
    assert wins(clean), clean.summary
    assert (stress.status, stress.ends) == ("failed", "rejected"), stress.summary
    suites = json.loads(stress.outputs["stress.json"])["suites"]
    assert [one["name"] for one in suites if one["regressed"]] == ["glare"]
    assert stress.code == "worse"


def test_a_candidate_that_wins_and_stands_glare_goes_on(checks):
    clean, stress = checks(SOUND)
    assert wins(clean), clean.summary
    assert (stress.status, stress.ends) == ("done", None), stress.summary
    assert stress.metrics["glare_success_rate"] > stress.metrics["incumbent_glare_success_rate"]

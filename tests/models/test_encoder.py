import io

import numpy as np
import pytest
import torch

from robot_flywheel.cells.pick_place_vision.cell import PickPlaceVision
from robot_flywheel.errors import InputError
from robot_flywheel.models.encoders.keypoints import (
    encoder_from_checkpoint,
    encoder_to_checkpoint,
    encoder_to_onnx,
)
from robot_flywheel.models.encoders.train import (
    LabelledImages,
    fit_geometry,
    train_encoder,
    untrained_encoder,
)
from robot_flywheel.robot.image_encoder import ImageEncoder

WIDE = PickPlaceVision.channels.but(camera=PickPlaceVision.channels.camera.but(height=50, width=70))


def made_up(count, seed):
    rng = np.random.default_rng(seed)
    pictures = rng.integers(256, size=(count, 50, 70, 3), dtype=np.uint8)
    return LabelledImages(pictures, rng.uniform(0, 49, (count, 4, 2)), rng.uniform(size=(count, 8)))


@pytest.fixture(scope="module")
def encoder():
    """Trained and fitted a little, so that nothing in it has its first value."""
    trained = train_encoder(
        untrained_encoder(WIDE, (0, 1, 3, 2), 100), [(made_up(16, 100), 8)], 5, 100
    )
    fit_geometry(trained, made_up(200, 101), made_up(200, 102))
    return trained


@pytest.mark.parametrize("count", [1, 5])
def test_the_graph_agrees_with_torch_at_the_site_and_in_simulation(encoder, count):
    pictures, graph = made_up(count, 103).pictures, encoder_to_onnx(encoder)
    pictures[1:2] = 0  # a covered lens has no contrast to divide by
    with torch.no_grad():
        site, confidence, simulated = (one.numpy() for one in encoder(torch.tensor(pictures)))
    assert np.abs(site - simulated).max() > 0.01
    for real, wanted in ((True, site), (False, simulated)):
        features, sure = ImageEncoder(graph, WIDE, real).look(pictures)
        assert features == pytest.approx(wanted, abs=1e-4)
        assert sure == pytest.approx(confidence, abs=1e-4)


def test_a_checkpoint_gives_back_the_same_graph(encoder):
    restored = encoder_from_checkpoint(encoder_to_checkpoint(encoder), WIDE)
    assert encoder_to_onnx(restored) == encoder_to_onnx(encoder)


def test_a_checkpoint_from_a_later_version_is_refused(encoder):
    arrays, later = dict(np.load(io.BytesIO(encoder_to_checkpoint(encoder)))), io.BytesIO()
    np.savez(later, **arrays | {"format_version": 99})
    with pytest.raises(InputError, match="encoder's checkpoint"):
        encoder_from_checkpoint(later.getvalue(), WIDE)

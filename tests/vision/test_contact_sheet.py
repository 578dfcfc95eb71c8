import io

import numpy as np
from PIL import Image

from robot_flywheel.charts.contact_sheet import contact_sheet


def test_a_keypoint_is_drawn_on_its_pixel_and_an_unmarked_one_is_not_drawn():
    pictures = np.zeros((2, 16, 16, 3), np.uint8)
    pictures[0, 4, 11] = (0, 0, 255)
    marks = np.array([[[11, 4]], [[np.nan, np.nan]]])
    rows = {"site": (pictures, marks, None), "none": (pictures[:0], marks[:0], None)}
    sheet = np.array(Image.open(io.BytesIO(contact_sheet(rows, ["top"]))).convert("RGB"))[:-40]
    pixel = np.argwhere((sheet == (0, 0, 255)).all(axis=-1))
    mark = np.argwhere((sheet == (255, 225, 25)).all(axis=-1))
    np.testing.assert_allclose(mark.mean(axis=0), pixel.mean(axis=0), atol=2)

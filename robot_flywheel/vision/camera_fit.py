"""Measuring a fixed camera from landmarks that were marked on its frames.

Distance, focal length and distortion trade against each other. So trust where the fit puts points
among the landmarks, and not each number alone.
"""

import warnings

import numpy as np
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.transform import Rotation

from robot_flywheel.episodes.episode import Floats, Ints
from robot_flywheel.schema import Frozen
from robot_flywheel.sim.optics import Mount, Views

_FOLDS = 4
_REWEIGHTINGS = 4
_PRIOR_SLACKS = 3
_LEAST_PRIOR = (0.01,) * 3 + (0.03,) * 3 + (0.05, 0.5)
"""As wide as a knock and a change of lens. Zoom and distortion nearly cancel at the landmarks, so a
narrower prior would settle them itself, and misjudge sizes in the middle of the picture."""
_LEAST_NOISE_PX = 0.2
_SHARED_ERROR_PX = 0.1
"""What no number of frames averages away, such as a habit of clicking a marker's upper half."""
_MOVED = 2.5
"""Standard errors by which the landmarks must have shifted."""
_RAYLEIGH_MEDIAN = 1.177
_GROUPS = (slice(0, 3), slice(3, 6), slice(6, 7))


class CameraFit(Frozen):
    mount: Mount
    """The fitted mount if it is adopted, and otherwise the nominal one."""
    error_px: float
    """The median distance of a mark from where a fit to other frames puts it."""
    nominal_error_px: float
    frames: int
    """How many have a mark. With none, both errors are 0."""
    adopted: bool


class _Landmarks:
    """Where landmarks appear as the camera departs from the nominal mount.

    A departure has 8 numbers: position, rotation vector, log of the focal length, distortion.
    """

    def __init__(self, nominal: Mount, points: Floats, height: int, width: int) -> None:
        self.nominal, self.points = nominal, points
        self.centre = np.array([[width - 1, height - 1]]) / 2
        self.slacks = np.array(
            [nominal.position_slack_m, nominal.rotation_slack_rad, nominal.focal_slack]
        )
        widths = _PRIOR_SLACKS * np.append(self.slacks.repeat((3, 3, 1)), 0)
        self.prior = np.maximum(widths, _LEAST_PRIOR)

    def views(self, off: Floats) -> Views:
        turn = Rotation.from_rotvec([self.nominal.rotation, off[3:6]]).as_matrix()
        return Views(
            position=self.nominal.position + off[None, :3],
            rotation=turn[:1] @ turn[1:],
            focal=self.nominal.focal * np.exp(off[6:7]),
            centre=self.centre,
            distortion=self.nominal.distortion + off[7:],
        )

    def pixels(self, off: Floats) -> Floats:
        return self.views(off).project(self.points[None])[0]

    def misses(self, off: Floats, marks: Floats) -> Floats:
        """(N, M) in pixels, NaN where there is no mark."""
        return np.linalg.norm(marks - self.pixels(off), axis=-1)

    def fit(self, marks: Floats) -> tuple[Floats, Floats]:
        """The likeliest departure and its covariance. Stray marks lose their weight by turns."""
        off = np.zeros(8)
        for _ in range(_REWEIGHTINGS):
            misses = self.misses(off, marks)
            noise = max(float(np.nanmedian(misses)) / _RAYLEIGH_MEDIAN, _LEAST_NOISE_PX)
            weights = np.nan_to_num(1 / (1 + (misses / (4 * noise)) ** 2) ** 2)
            total = weights.sum(axis=0)[:, None] + 1e-12
            means = np.nansum(weights[..., None] * marks, axis=0) / total
            errors = np.sqrt(noise**2 / total + _SHARED_ERROR_PX**2)
            found = least_squares(self._residuals, off, x_scale=self.prior, args=(means, errors))
            off = found.x
        return off, np.linalg.inv(found.jac.T @ found.jac)

    def _residuals(self, off: Floats, means: Floats, errors: Floats) -> Floats:
        return np.append((self.pixels(off) - means) / errors, off / self.prior)

    def mount(self, off: Floats, covariance: Floats) -> Mount:
        """With slacks that move the landmarks by twice the fit's standard error, between them.

        The parameters' own errors would be far too wide: a step aside and a turn back nearly
        cancel, while `Mount.views` draws them independently.
        """
        effect = approx_fprime(off, lambda at: self.pixels(at).ravel())
        variance = np.trace(effect @ covariance @ effect.T)
        # A uniform draw within a slack has a variance of a third of its square.
        of_unit_slack = np.array([np.square(effect[:, group]).sum() / 3 for group in _GROUPS])
        slacks = np.minimum(2 * np.sqrt(variance / len(_GROUPS) / of_unit_slack), self.slacks)
        views = self.views(off)
        return Mount(
            position=views.position[0].tolist(),
            rotation=Rotation.from_matrix(views.rotation[0]).as_rotvec().tolist(),
            focal=views.focal[0],
            distortion=views.distortion[0],
            position_slack_m=slacks[0],
            rotation_slack_rad=slacks[1],
            focal_slack=slacks[2],
        )


def fit_mount(nominal: Mount, points: Floats, pixels: Floats, height: int, width: int) -> CameraFit:
    """`points` are (M, 3) in the world. `pixels` are their marks, (N, M, 2), NaN where absent."""
    landmarks = _Landmarks(nominal, np.asarray(points, float), height, width)
    marked = np.isfinite(pixels[..., 0] + pixels[..., 1])
    marks = np.where(marked[..., None], pixels, np.nan)[marked.any(axis=1)]
    frames, before = len(marks), landmarks.misses(np.zeros(8), marks)
    after, fold = before.copy(), np.arange(frames) % _FOLDS
    for left_out in np.unique(fold) if frames > 1 else ():
        off, _ = landmarks.fit(marks[fold != left_out])
        after[fold == left_out] = landmarks.misses(off, marks[fold == left_out])
    error, nominal_error = (np.nanmedian(misses) if frames else 0 for misses in (after, before))
    adopted = bool(error < nominal_error)
    return CameraFit(
        mount=landmarks.mount(*landmarks.fit(marks)) if adopted else nominal,
        error_px=error,
        nominal_error_px=nominal_error,
        frames=frames,
        adopted=adopted,
    )


def fit_unless_moved(
    nominal: Mount, points: Floats, pixels: Floats, when: Ints, height: int, width: int
) -> CameraFit:
    """`fit_mount`, to the latest marks and to those before them since the camera last moved.

    `when`, (N,), numbers the period of each frame.
    """
    marked = np.isfinite(pixels).any(axis=(1, 2))
    used = np.zeros(len(pixels), bool)
    for period in np.unique(when[marked])[::-1]:
        own = marked & (when == period)
        # A few frames can neither show that it has moved, nor be fitted alone.
        if min(used.sum(), own.sum()) >= _FOLDS and _moved(pixels[used], pixels[own]):
            break
        used |= own
    return fit_mount(nominal, points, pixels[used], height, width)


def _moved(marks: Floats, earlier: Floats) -> bool:
    with warnings.catch_warnings(action="ignore"):  # a landmark may never have been marked
        now, then = np.nanmedian(marks, axis=0), np.nanmedian(earlier, axis=0)
        shift, scatter = (
            np.nanmedian(np.linalg.norm(one, axis=-1)) for one in (now - then, marks - now)
        )
    return bool(shift > _MOVED * scatter * np.sqrt(1 / len(marks) + 1 / len(earlier)))

"""A training run of the built-in policy as a checkpoint, with its figures and its chart."""

from robot_flywheel.charts.plot import Plot, Series
from robot_flywheel.models.policy.export import is_finite, to_checkpoint, to_onnx
from robot_flywheel.models.policy.train import TrainingRun
from robot_flywheel.models.trainer import OnnxCheckpoint, Trained


def as_trained(run: TrainingRun) -> Trained | None:
    """None if its weights are not numbers."""
    if not is_finite(run.network):
        return None
    at = run.steps.index(run.chosen_step)
    curves = {"training": run.training_loss, "validation (real)": run.validation_loss}
    series = [Series(name=name, x=run.steps, y=y) for name, y in curves.items() if y]
    plot = Plot(title="Imitation loss", x_label="Step", y_label="Loss", series=series)
    figures = {
        "realised_real_fraction": run.real_fraction,
        "training_loss": run.training_loss[at],
        "validation_loss": run.validation_loss[at] if run.validation_loss else None,
        "chosen_step": run.chosen_step,
    }
    checkpoint = OnnxCheckpoint(to_onnx(run.network), to_checkpoint(run.network))
    return Trained(checkpoint, figures, plot.as_output("loss"))

"""The settings that may be changed for one cycle, as when it is started from Prefect's form."""

from pydantic import Field

from robot_flywheel.config.settings import Settings
from robot_flywheel.config.training import DataChoice
from robot_flywheel.schema import Frozen


class Overrides(Frozen):
    """Leave a field at None to use flywheel.yaml."""

    confidence_threshold: float | None = Field(
        None, ge=0, le=1, description="Episodes with a confidence under this go to triage."
    )
    label_budget: int | None = Field(None, ge=1, description="The most episodes to label.")
    correction_budget: int | None = Field(None, ge=0, description="The most scenes to correct.")
    real_fraction: float | None = Field(
        None, ge=0, le=1, description="The share of each training batch that is real frames."
    )
    data: DataChoice | None = Field(
        None, title="Training data", description="Which real episodes to train on."
    )

    def over(self, settings: Settings) -> Settings:
        given = {name: value for name, value in self if value is not None}
        sections = {
            name: section.but(**{key: given[key] for key in given.keys() & dict(section).keys()})
            for name, section in (("triage", settings.triage), ("finetune", settings.finetune))
        }
        return settings.but(**sections)

"""One person's judgement of one episode."""

from pydantic import Field

from robot_flywheel.episodes.episode import Outcome
from robot_flywheel.schema import Frozen


class Label(Frozen):
    episode: str = Field(description="The episode's id.")
    annotator: str = Field(description="Who judged it.")
    batch: str | None = Field(default=None, description="The batch that asked for it, if any.")
    taxonomy_version: int = Field(description="The taxonomy that it was checked against.")
    outcome: Outcome = Field(description="How the attempt ended.")
    failure_mode: str | None = Field(default=None, description="What went wrong.")
    onset: int | None = Field(
        default=None, ge=0, description="The frame where it went wrong, counting from 0."
    )
    exclude: bool = Field(default=False, description="Whether it is unfit to learn from.")
    note: str = Field(default="", description="Anything else, in the annotator's words.")

    @property
    def judgement(self) -> tuple[str, str]:
        """The episode and the annotator, of which a ledger counts only the latest label."""
        return self.episode, self.annotator.casefold()

"""What the record keeps of exploration."""

from typing import Literal, TypeAlias

from pydantic import Field

from robot_flywheel.exploration.cost import Cost
from robot_flywheel.schema import Frozen
from robot_flywheel.store.permit import Permit

ExplorationCode: TypeAlias = Literal[
    "off", "running", "needs results", "canary", "nothing to perturb", "budget", "harm"
]


class ExplorationStatus(Frozen):
    code: ExplorationCode = "off"
    message: str = "Exploration is off."
    cost: Cost = Field(Cost(), description="Since a cycle last collected its episodes.")


class ExplorationState(Frozen):
    inputs: str = Field("", description="A digest of what it was last reviewed on.")
    status: ExplorationStatus = ExplorationStatus()
    permit: Permit = Permit()
    harm: str = Field("", description="The rise in incidents that stopped it, until it is resumed.")
    resumed_at: int = Field(0, description="The catalogue's length when the owner last resumed it.")

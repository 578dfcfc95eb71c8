"""The YAML file that describes a site."""

from operator import not_
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import Field

from robot_flywheel.cells.registry import cell_class, is_file
from robot_flywheel.errors import InputError
from robot_flywheel.schema import Frozen, parse_yaml, validate
from robot_flywheel.sim_site.faults.environment import EnvFaults, FaultyEnv
from robot_flywheel.sim_site.faults.shifted import default_shift, shifted
from robot_flywheel.sim_site.operators import Operator
from robot_flywheel.sim_site.world import SiteWorld
from robot_flywheel.simulators.kinds.gymnasium import open_env

FAULTY_CELLS = {
    "pick-place": "robot_flywheel.sim_site.faults.pick_place:FaultyPickPlace",
    "pick-place-vision": "robot_flywheel.sim_site.faults.pick_place_vision:FaultyPickPlaceVision",
    "peg-insert": "robot_flywheel.sim_site.faults.peg_insert:FaultyPegInsert",
    "so101": "robot_flywheel.sim_site.faults.so101:FaultySo101",
}
"""Any other cell is shifted."""


class Annotator(Frozen):
    name: str
    error_rate: float = Field(ge=0, le=1, description="How often the outcome is wrong.")
    drift_per_quarter: float = Field(0, ge=0, description="Added to the error rate.")


class SiteDescription(Frozen):
    format_version: int = 1
    cell: str | None = Field(
        None,
        description="A built-in's name, or a file's path from this one. Null: any environment.",
    )
    env: dict[str, Any] | None = Field(
        None,
        exclude_if=not_,
        description="The environment, as under `simulation` in flywheel.yaml.",
    )
    robots: tuple[str, ...] = Field(min_length=1)
    episodes_per_quarter: int = Field(gt=0, le=100_000, description="Recorded, canaries aside.")
    probes_per_quarter: int = Field(0, ge=0, le=1000, description="Excitation runs, by robot.")
    end_of_line_check: bool = True
    annotators: tuple[Annotator, ...] = Field(min_length=1)
    adjudicator: Annotator = Field(
        Annotator(name="adjudicator", error_rate=0), description="The expert, who settles disputes."
    )
    operators: tuple[Operator, ...] = Field(min_length=1)
    faults: dict[str, Any] = Field({}, description="Read by the cell's module of faults.")

    @property
    def simulation(self) -> dict[str, Any]:
        """The simulator that it differs from, as under `simulation` in flywheel.yaml."""
        if not (self.cell or self.env):
            raise InputError("It names no cell. Add `cell`, or give an environment with --env.")
        return self.env or {"cell": self.cell}

    def cell_in(self, quarter: int, where: str = "The site") -> SiteWorld:
        try:
            if self.cell is None:
                faults = validate(EnvFaults, self.faults, "under faults")
                return FaultyEnv(open_env(self.simulation), faults)
            own = FAULTY_CELLS.get(self.cell)
            kind = resolve_name(own) if own else shifted(cell_class(self.cell))
            return kind(validate(kind.faults_model, self.faults, "under faults"), quarter)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None


def default_site_file(cell: str) -> Path:
    if is_file(cell):
        return Path(cell).with_suffix(".site.yaml")
    cell_class(cell)
    return Path(__file__).with_name("sites") / f"{cell}.yaml"


def site_for(cell: str) -> SiteDescription:
    """The cell's own site file or, for a cell that has none, a site with every range shifted."""
    if (file := default_site_file(cell)).exists():
        return load_site(file)
    faults = default_shift(cell_class(cell)).model_dump(mode="json")
    return _plain_site(cell=str(Path(cell).resolve()), faults=faults)


def site_around(env: dict[str, Any]) -> SiteDescription:
    """For an environment with no site file: its commands come late and weak."""
    return _plain_site(env=env, faults={"action_delay_steps": 2, "action_gain": 0.7})


def _plain_site(**world: Any) -> SiteDescription:
    return SiteDescription(
        robots=["robot-1"],
        episodes_per_quarter=400,
        annotators=[Annotator(name=f"annotator-{n}", error_rate=0.04) for n in (1, 2)],
        operators=[Operator(name="operator-1", reaction_s=(0.15, 0.3))],
        **world,
    )


def load_site(file: Path, env: dict[str, Any] | None = None) -> SiteDescription:
    """`env` is for a file that names no cell."""
    if not file.is_file():
        raise InputError(f"The site file {file} does not exist. Check the path.")
    description = parse_yaml(SiteDescription, file.read_bytes(), str(file))
    if description.cell and (env or description.env):
        raise InputError(f"{file} is a site for {description.cell}, not for an environment.")
    if description.cell and is_file(description.cell):
        description = description.but(cell=str((file.parent / description.cell).resolve()))
    description = description.but(env=env or description.env)
    description.cell_in(1, str(file))
    return description

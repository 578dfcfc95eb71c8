"""The YAML file that describes a site."""

from pathlib import Path
from typing import Any

from pydantic import Field

from robot_flywheel.errors import InputError, choices
from robot_flywheel.schema import Frozen, parse_yaml, validate
from robot_flywheel.sim.scenes import Range
from robot_flywheel.standin.faults.base import FaultyCell
from robot_flywheel.standin.faults.pick_place import FaultyPickPlace

FAULTY_CELLS: dict[str, type[FaultyCell]] = {FaultyPickPlace.name: FaultyPickPlace}


class Annotator(Frozen):
    name: str
    error_rate: float = Field(ge=0, le=1, description="How often the outcome is wrong.")
    drift_per_quarter: float = Field(0, ge=0, description="Added to the error rate.")


class Operator(Frozen):
    name: str
    reaction_s: Range = Field(description="From the robot going astray to their taking over.")
    tremor: float = Field(1, ge=0, description="Unsteadiness; 1 is typical.")
    effort_noise: float = Field(0, ge=0, description="Relative error of force, by episode.")
    effort_bias: float = Field(0, description="Relative error of force, always.")


class SiteDescription(Frozen):
    format_version: int = 1
    cell: str
    robots: tuple[str, ...] = Field(min_length=1)
    episodes_per_quarter: int = Field(gt=0, le=100_000, description="Recorded, canaries aside.")
    end_of_line_check: bool = True
    annotators: tuple[Annotator, ...] = Field(min_length=1)
    adjudicator: Annotator = Field(
        Annotator(name="adjudicator", error_rate=0), description="The expert, who settles disputes."
    )
    operators: tuple[Operator, ...] = Field(min_length=1)
    faults: dict[str, Any] = Field(description="Read by the cell's module of faults.")

    def cell_in(self, quarter: int, where: str = "The site") -> FaultyCell:
        if self.cell not in FAULTY_CELLS:
            raise InputError(
                f"{where}: there is no stand-in for the cell {self.cell!r}. "
                + choices(self.cell, FAULTY_CELLS)
            )
        kind = FAULTY_CELLS[self.cell]
        return kind(validate(kind.faults_model, self.faults, f"{where}, under faults"), quarter)


def default_site_file(cell: str) -> Path:
    if cell not in FAULTY_CELLS:
        raise InputError(f"There is no stand-in for {cell!r}. {choices(cell, FAULTY_CELLS)}")
    return Path(__file__).with_name("sites") / f"{cell}.yaml"


def load_site(file: Path) -> SiteDescription:
    if not file.is_file():
        raise InputError(f"The site file {file} does not exist. Check the path.")
    description = parse_yaml(SiteDescription, file.read_bytes(), str(file))
    description.cell_in(1, str(file))
    return description

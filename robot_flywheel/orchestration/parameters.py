"""Parameters that several flows take. Prefect shows the descriptions in its form."""

from typing import Annotated

from pydantic import Field

ProjectFolder = Annotated[str, Field(description="The folder that holds flywheel.yaml.")]
Who = Annotated[str, Field(max_length=200, description="Your name, for the log of decisions.")]
Reason = Annotated[str, Field(max_length=2000, description="Why, for the log of decisions.")]
Release = Annotated[
    str, Field(description="The release that you mean, such as v3, as a check. It may be empty.")
]

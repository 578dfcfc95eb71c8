"""Parameters that several flows take. Prefect shows the descriptions in its form."""

from typing import Annotated

from pydantic import Field, StringConstraints

Typed = Annotated[str, StringConstraints(strip_whitespace=True)]
ProjectFolder = Annotated[
    str, Field(description="The folder that holds flywheel.yaml. Leave it as it is.")
]
Who = Annotated[Typed, Field(max_length=200, description="Your name, for the log of decisions.")]
Reason = Annotated[Typed, Field(max_length=2000, description="Why, for the log of decisions.")]
Candidate = Annotated[
    Typed, Field(description="The release that is waiting, such as v3. Any other is refused.")
]

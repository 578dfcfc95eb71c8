"""The server in Prefect's active profile, which `prefect cloud login` writes.

Prefect is not asked, since importing it fixes its settings before a server has been chosen.
"""

import os
import tomllib
from pathlib import Path
from typing import NamedTuple

from robot_flywheel.errors import InputError


class NamedServer(NamedTuple):
    url: str
    source: str
    """Where it was set, for a message."""


def profile_server() -> NamedServer | None:
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    file = Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml").expanduser()
    try:
        content = tomllib.loads(file.read_text(encoding="utf-8"))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise InputError(f"{file} is not TOML: {error}. Mend it or remove it.") from None
    name = os.environ.get("PREFECT_PROFILE") or content.get("active")
    url = content.get("profiles", {}).get(name, {}).get("PREFECT_API_URL")
    return NamedServer(url, f" in the Prefect profile {name!r} ({file})") if url else None

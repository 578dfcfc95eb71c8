"""From the one setting that names a store to the store."""

import re
from pathlib import Path

from robot_flywheel.errors import InputError
from robot_flywheel.store.base import Store
from robot_flywheel.store.local import LocalStore

_S3 = re.compile(r"s3://([\w.-]{3,255})(/.*)?", re.IGNORECASE | re.ASCII)


def open_store(url: str | Path, relative_to: Path = Path(), probe: bool = False) -> Store:
    """A folder, or `s3://bucket/prefix`. A URL that is refused is not quoted: it may be secret.

    With `probe`, nothing is written to a server that ignores conditions. Reading costs no more.
    """
    text = str(url).strip()
    if "://" not in text and not text.lower().startswith("s3:"):
        return LocalStore(relative_to / Path(url).expanduser())
    if set(text) & set("@?#"):
        raise InputError(
            "The store's URL has '@', '?' or '#', so it may hold credentials. Write it as "
            "s3://bucket/prefix, and put those in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    if not (match := _S3.fullmatch(text)):
        raise InputError(
            "The store is neither a folder nor s3://bucket/prefix. A server's address belongs in "
            "AWS_ENDPOINT_URL."
        )
    from robot_flywheel.store.s3 import S3Store  # boto3 is slow to import

    return S3Store(match[1], "/".join(filter(None, (match[2] or "").split("/"))), probe)

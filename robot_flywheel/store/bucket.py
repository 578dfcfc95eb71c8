"""Requests to one S3 bucket, and what their failures mean."""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore import exceptions
from botocore.config import Config

from robot_flywheel.errors import FlywheelError

ATTEMPTS = 3

_CONFIG = Config(
    connect_timeout=3,
    read_timeout=6,
    retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
    # Many servers other than Amazon's do not know the newer checksums. Writes carry MD5.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_CREDENTIALS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
_LATER = "Nothing stored was harmed; run the command again when the server is back."
_NO_ANSWER = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
)
_CUT_SHORT = (exceptions.ResponseStreamingError, exceptions.IncompleteReadError)


class Declined(Exception):
    """The server gave one of the error codes that the caller expects."""

    def __init__(self, code: str) -> None:
        self.code = code


class Bucket:
    """Every failure is a plain `FlywheelError`: an `InputError` would be blamed on a delivery.

    Messages name the kind of failure only, since boto3's own can quote a request's headers.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self.client = boto3.Session().client("s3", config=_CONFIG)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise FlywheelError(
                f"The S3 settings cannot be used ({type(error).__name__}). {_CREDENTIALS}, and "
                "that AWS_ENDPOINT_URL, if it is set, starts with https:// or http://."
            ) from None

    def call(self, operation: str, expected: Collection[str] = (), **given: Any) -> dict[str, Any]:
        """The reply, with its `Body` as bytes. Raises `Declined` for the `expected` codes."""
        where = f"s3://{self.name}/{given.get('Key') or given.get('Prefix', '')}"
        try:
            return self._whole_reply(operation, given)
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if code in expected:
                raise Declined(code) from None
            cause = self._refusal(code, error.response["ResponseMetadata"]["HTTPStatusCode"])
        except exceptions.SSLError:
            cause = f"TLS with {self._host} failed. Check AWS_ENDPOINT_URL and AWS_CA_BUNDLE."
        except _NO_ANSWER as error:
            cause = f"{self._host} does not answer ({type(error).__name__}). {_LATER}"
        except exceptions.BotoCoreError as error:
            cause = f"the request could not be made ({type(error).__name__}). {_CREDENTIALS}."
        raise FlywheelError(f"Could not use {where}: {cause}")

    def _whole_reply(self, operation: str, given: dict[str, Any]) -> dict[str, Any]:
        """boto3 retries a request, but not a download that breaks off."""
        left = ATTEMPTS
        while True:
            reply: dict[str, Any] = getattr(self.client, operation)(Bucket=self.name, **given)
            try:
                return reply | {"Body": reply["Body"].read()} if "Body" in reply else reply
            except _CUT_SHORT:
                if not (left := left - 1):
                    raise

    def _refusal(self, code: str, status: int) -> str:
        if code == "NoSuchBucket":
            return f"{self._host} has no bucket {self.name!r}. Create it, or correct `store`."
        if status in (401, 403) or code in ("ExpiredToken", "InvalidToken"):
            return (
                f"{self._host} refused the credentials ({code}). {_CREDENTIALS}, and that they "
                "may list, read and write there."
            )
        if status == 501:
            return (
                f"{self._host} does not implement this request. A store needs a server with "
                "conditional writes (If-Match and If-None-Match), or a folder."
            )
        mend = _LATER if status >= 500 else "Check AWS_ENDPOINT_URL and AWS_DEFAULT_REGION."
        return f"{self._host} answered {status} ({code}). {mend}"

    @property
    def _host(self) -> str:
        return str(urlsplit(self.client.meta.endpoint_url).netloc.rpartition("@")[2])

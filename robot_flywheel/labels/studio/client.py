"""A client for Label Studio's REST API, with both of its kinds of token.

label-studio-sdk 2.1.6 would replace only the paging and the token refresh, about 25 lines. It adds
21 packages and 245 MB, OpenCV among them, and takes 1.0 s to load where this takes 0.06 s. Its
`import_tasks` cannot upload a clip, and its errors print the response's headers.
"""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any, Self

import httpx

from robot_flywheel.errors import FlywheelError, InputError

URL, TOKEN = "LABEL_STUDIO_URL", "LABEL_STUDIO_TOKEN"

_PAGE = 100


class Client:
    """Use it in a `with` block. Messages name the variables, and never their values."""

    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.isprintable()) or " " in token:
            raise InputError(f"{TOKEN} is not a token. Copy it again from Account & Settings.")
        try:
            self._http = httpx.Client(base_url=url, timeout=httpx.Timeout(300, connect=10))
        except httpx.InvalidURL:
            raise InputError(f"{URL} is not an address, such as http://127.0.0.1:8080.") from None
        # A personal access token is a JWT, which is traded for one that lasts five minutes.
        self._personal = token if token.count(".") == 2 else None
        self._authorization = None if self._personal else f"Token {token}"

    @classmethod
    def from_environment(cls) -> Self:
        url, token = (os.environ.get(name, "").strip() for name in (URL, TOKEN))
        if not url.startswith(("http://", "https://")):
            raise InputError(f"Set {URL} to Label Studio's address, as in http://127.0.0.1:8080.")
        if not token:
            raise InputError(f"Set {TOKEN} to a token from Label Studio's Account & Settings.")
        return cls(url, token)

    @property
    def prefix(self) -> str:
        """The path under which the server is reached, such as `/studio`, or empty."""
        return self._http.base_url.raw_path.decode().rstrip("/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, **request: Any) -> Any:
        """The JSON that `/api/<path>` answers. `request` is passed to httpx."""
        response = self._send(method, path, request) if self._authorization else None
        if response is None or (response.status_code == 401 and self._personal):
            self._authorization = None
            traded = self._send("POST", "token/refresh/", {"json": {"refresh": self._personal}})
            self._authorization = f"Bearer {_json(traded, 'token/refresh/')['access']}"
            response = self._send(method, path, request)
        return _json(response, path)

    def every(self, path: str, items: str, total: str, **params: object) -> Iterator[Any]:
        """A listing's entries. `items` and `total` are the keys under which its pages hold them."""
        for page in count(1):
            found = self.call("GET", path, params={**params, "page": page, "page_size": _PAGE})
            yield from found[items]
            if page * _PAGE >= found[total]:
                return

    def _send(self, method: str, path: str, request: dict[str, Any]) -> httpx.Response:
        headers = {"Authorization": self._authorization} if self._authorization else {}
        try:
            return self._http.request(method, f"api/{path}", headers=headers, **request)
        except httpx.TransportError as error:
            raise FlywheelError(
                f"Label Studio does not answer at {URL} ({type(error).__name__}). "
                "Check the address, and that the server is running."
            ) from None


def _json(response: httpx.Response, path: str) -> Any:
    if response.status_code in (401, 403):
        raise InputError(
            f"Label Studio refused {TOKEN}. Copy a token from its Account & Settings page. "
            "A legacy token works only if the organisation's settings allow those."
        )
    try:
        plain = response.json()
    except ValueError:
        raise FlywheelError(
            f"The server at {URL} answered api/{path} with status {response.status_code} and no "
            "JSON. Check that the address is that of Label Studio's home page, http or https."
        ) from None
    if not response.is_success:
        raise FlywheelError(
            f"Label Studio answered api/{path} with status {response.status_code}: {plain!s:.500}"
        )
    return plain

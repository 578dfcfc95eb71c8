"""A store under a prefix of an S3 bucket."""

import base64
import hashlib
import io
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from posixpath import join
from typing import Any, BinaryIO

from robot_flywheel.errors import FlywheelError
from robot_flywheel.store.base import Conflict, Entry, Missing, checked
from robot_flywheel.store.bucket import ATTEMPTS, Bucket, Declined
from robot_flywheel.store.probe import PROBE, check_conditional_writes

PART_BYTES = 16 * 2**20
"""A larger value goes up in parts of this size. S3 takes up to 10,000 of them."""

_BLOCK_BYTES = 2**16
_RACED = "ConditionalRequestConflict"
"""409: another write to the key was under way, and neither need have won."""
_UNMET = ("PreconditionFailed", "NoSuchKey", _RACED)


class S3Store:
    def __init__(self, bucket: str, prefix: str = "", probe: bool = False) -> None:
        """With `probe`, the first write waits for the server to show that it honours conditions.

        The answer is not stored, since a copy of the store would carry it to another server.
        """
        self.bucket, self.prefix = Bucket(bucket), checked(prefix)
        self._must_probe = probe

    def locate(self, key: str = "") -> str:
        return f"s3://{self.bucket.name}/{self._name(key)}".rstrip("/")

    def get(self, key: str) -> bytes:
        return self.read(key)[0]

    def open(self, key: str) -> BinaryIO:
        return io.BufferedReader(_Ranges(self, key), _BLOCK_BYTES)

    def put(self, key: str, data: bytes | BinaryIO) -> bool:
        self._before_writing(key)
        parts = _parts(io.BytesIO(data) if isinstance(data, bytes) else data)
        first, second = next(parts, b""), next(parts, None)
        if second is None:
            return self._write(key, first, IfNoneMatch="*") is not None
        with suppress(Missing):  # spare the upload
            self._fetch(key, Range="bytes=0-0")
            return False
        return self._write_parts(key, chain([first, second], parts))

    def list(self, prefix: str = "") -> list[Entry]:
        entries, skip = [], len(self._name(""))
        asked = {"Prefix": join(self._name(prefix), "")}
        while True:
            page = self.bucket.call("list_objects_v2", (), **asked)
            entries += [
                Entry(one["Key"][skip:], one["Size"], one["ETag"], one["LastModified"].timestamp())
                for one in page.get("Contents", ())
                if not one["Key"].endswith("/")  # consoles mark folders so
            ]
            if not page.get("IsTruncated"):
                return sorted(entries)
            asked["ContinuationToken"] = page["NextContinuationToken"]

    def read(self, key: str) -> tuple[bytes, str]:
        reply = self._fetch(key)
        return reply["Body"], reply["ETag"]

    def swap(self, key: str, data: bytes, expect: str | None) -> str:
        self._before_writing(key)
        condition = {"IfNoneMatch": "*"} if expect is None else {"IfMatch": expect}
        if (tag := self._write(key, data, **condition)) is None:
            raise Conflict(f"{self.locate(key)} was changed by another process.")
        return tag

    def _before_writing(self, key: str) -> None:
        if self._must_probe and key != PROBE:
            check_conditional_writes(self)
            self._must_probe = False

    def _name(self, key: str) -> str:
        return join(self.prefix, checked(key))

    def _fetch(self, key: str, **how: str) -> dict[str, Any]:
        """Always a GET: the reply to a HEAD cannot tell an absent key from an absent bucket."""
        expected = ("NoSuchKey", "PreconditionFailed", "InvalidRange")
        try:
            reply = self.bucket.call("get_object", expected, Key=self._name(key), **how)
        except Declined as declined:
            if declined.code == "InvalidRange":  # an empty value has no first byte
                return self._fetch(key)
            gone = "does not exist" if declined.code == "NoSuchKey" else "changed while it was read"
            raise Missing(f"{self.locate(key)} {gone}.") from None
        if not reply.get("ETag", "").strip('"'):  # how SeaweedFS answers for a folder
            raise Missing(f"{self.locate(key)} is a folder, not a file.")
        return reply

    def _write(self, key: str, data: bytes, **condition: str) -> str | None:
        """The new tag, or None if the condition does not hold."""
        mark = _new_mark()
        request = {"Key": self._name(key), "Metadata": mark, **_body(data), **condition}
        for attempt in range(ATTEMPTS):
            try:
                return str(self.bucket.call("put_object", _UNMET, **request)["ETag"])
            except Declined as declined:
                if declined.code != _RACED:
                    return self._tag_if_marked(key, mark)
            time.sleep(0.1 * 2**attempt)
        raise self._unsettled(key)

    def _write_parts(self, key: str, parts: Iterator[bytes]) -> bool:
        """Nobody sees the parts until the last request joins them, and that is conditional."""
        call, name, mark = self.bucket.call, self._name(key), _new_mark()
        begun = call("create_multipart_upload", Key=name, Metadata=mark)
        upload, joined = {"Key": name, "UploadId": begun["UploadId"]}, False
        try:
            sent = []
            for number, part in enumerate(parts, 1):
                reply = call("upload_part", PartNumber=number, **_body(part), **upload)
                sent.append({"PartNumber": number, "ETag": reply["ETag"]})
            whole = {"MultipartUpload": {"Parts": sent}, "IfNoneMatch": "*", **upload}
            call("complete_multipart_upload", (*_UNMET, "NoSuchUpload"), **whole)
            joined = True
        except Declined:
            return self._tag_if_marked(key, mark, must_exist=True) is not None
        finally:
            if not joined:
                with suppress(FlywheelError):  # the first failure is the one to report
                    call("abort_multipart_upload", **upload)
        return True

    def _tag_if_marked(
        self, key: str, mark: dict[str, str], must_exist: bool = False
    ) -> str | None:
        """When a reply is lost, the retry is refused because of the write's own first try.

        Only the mark tells that from a rival, who may have written the very same bytes.
        """
        try:
            reply = self._fetch(key, Range="bytes=0-0")
        except Missing:
            if must_exist:
                raise self._unsettled(key) from None
            return None
        return reply["ETag"] if mark["mark"] in reply["Metadata"].values() else None

    def _unsettled(self, key: str) -> FlywheelError:
        return FlywheelError(
            f"The server dropped the write to {self.locate(key)}, as it may when two come at once. "
            "Nothing stored was harmed; run the command again."
        )


class _Ranges(io.RawIOBase):
    """One version of a value, read by ranges."""

    def __init__(self, store: S3Store, key: str) -> None:
        self._store, self._key, self._position = store, key, 0
        first = store._fetch(key, Range="bytes=0-0")
        self._tag = first["ETag"]
        self._size = int(first.get("ContentRange", "").rpartition("/")[2] or len(first["Body"]))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if start + offset < 0:
            raise OSError(f"Cannot seek before the start of {self._store.locate(self._key)}.")
        self._position = start + offset
        return self._position

    def readall(self) -> bytes:
        return self._take(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _take(self, count: int) -> bytes:
        start, stop = self._position, min(self._position + count, self._size)
        if start >= stop:
            return b""
        reply = self._store._fetch(self._key, Range=f"bytes={start}-{stop - 1}", IfMatch=self._tag)
        self._position = stop
        return bytes(reply["Body"])


def _body(data: bytes) -> dict[str, Any]:
    """A bucket with Object Lock refuses data with no checksum. MD5 is the one all servers know."""
    digest = hashlib.md5(data, usedforsecurity=False).digest()
    return {"Body": data, "ContentMD5": base64.b64encode(digest).decode()}


def _new_mark() -> dict[str, str]:
    return {"mark": uuid.uuid4().hex}


def _parts(stream: BinaryIO) -> Iterator[bytes]:
    """All but the last are full, though a stream may give less than it is asked for."""
    while True:
        part = bytearray()
        while len(part) < PART_BYTES and (more := stream.read(PART_BYTES - len(part))):
            part += more
        if not part:
            return
        yield bytes(part)

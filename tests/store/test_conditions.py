"""A project that was moved to a bucket, on made-up servers that differ in what they enforce."""

import base64
import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from robot_flywheel.errors import FlywheelError, InputError
from robot_flywheel.operations.create import cell_settings, create_project
from robot_flywheel.services.advancing import advance_project
from robot_flywheel.state.lease import Lease, LeaseLost
from robot_flywheel.state.project import Project
from robot_flywheel.store import s3
from tests.s3.server import point_at
from tests.support import edit_settings

RECORD = "/bucket/record.json"


class LockedBucket(BaseHTTPRequestHandler):
    """Wants a checksum with every upload, as Object Lock does, and knows only MD5."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "list-type" in self.path:
            self.reply(200, b"<ListBucketResult/>")
        elif self.path in self.server.objects:
            self.reply(200, self.server.objects[self.path])
        else:
            self.refuse(404, "NoSuchKey")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(200, b"<Result><UploadId>1</UploadId></Result>")

    def do_PUT(self):
        data, server = self.rfile.read(int(self.headers["Content-Length"])), self.server
        server.writes.append(self.path)
        old = server.objects.get(self.path)
        unmet = {
            "If-None-Match": old is not None,
            "If-Match": old is None or self.headers["If-Match"] != tag_of(old),
        }
        md5 = base64.b64encode(hashlib.md5(data).digest()).decode()
        if server.unimplemented in self.headers:
            self.refuse(501, "NotImplemented")
        elif self.headers["Content-MD5"] != md5 or "x-amz-sdk-checksum-algorithm" in self.headers:
            self.refuse(400, "InvalidRequest")
        elif any(unmet[one] and one in self.headers for one in unmet.keys() - {server.ignored}):
            self.refuse(412, "PreconditionFailed")
        else:
            server.objects[self.path] = data
            self.reply(200, b"", tag_of(data))

    def refuse(self, status, code):
        self.reply(status, f"<Error><Code>{code}</Code></Error>".encode())

    def reply(self, status, data, tag=None):
        self.send_response_only(status)
        self.send_header("ETag", tag or tag_of(data))
        self.send_header("Content-Length", len(data))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(data)


def tag_of(data):
    return f'"{hashlib.md5(data).hexdigest()}"'


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), LockedBucket) as server:
        server.objects, server.writes, server.ignored, server.unimplemented = {}, [], "", ""
        point_at(f"http://127.0.0.1:{server.server_port}", monkeypatch)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def moved(server, tmp_path):
    """With the `.probe` that an earlier server left."""
    create_project(tmp_path, **cell_settings("pick-place"))
    for file in tmp_path.rglob("*.json"):
        server.objects[f"/bucket/{file.relative_to(tmp_path)}"] = file.read_bytes()
    server.objects["/bucket/.probe"] = b"old"
    edit_settings(tmp_path, store="s3://bucket")
    return Project(tmp_path)


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_nothing_is_written_to_a_server_that_ignores_a_condition(server, moved, header):
    server.ignored = header
    for write in (lambda: Lease(moved), lambda: moved.store.put("inbox/labels/a.csv", b"1")):
        with pytest.raises(InputError, match=f"ignores {header}"):
            write()
    assert set(server.writes) == {"/bucket/.probe"}


def test_a_server_without_conditional_writes_is_not_taken_for_an_outage(server, moved):
    server.unimplemented = "If-Match"
    with pytest.raises(FlywheelError, match="needs a server with conditional writes"):
        Lease(moved)


def test_a_sound_server_is_probed_once_and_stops_an_ousted_holder(server, moved):
    ousted, _ = Lease(moved), Lease(moved, seize=True)
    with pytest.raises(LeaseLost):
        ousted.commit()
    assert server.writes == ["/bucket/.probe"] * 3 + [RECORD] * 3
    assert server.objects["/bucket/.probe"] == b"old"


def test_an_idle_advance_does_not_probe(server, moved, monkeypatch):
    monkeypatch.setattr("robot_flywheel.services.advancing.next_step", lambda *_: None)
    assert advance_project(moved.folder).episodes == 0
    assert server.writes == []


def test_every_part_of_a_large_value_has_its_checksum(server, moved, monkeypatch):
    monkeypatch.setattr(s3, "PART_BYTES", 100)
    assert moved.store.put("large", io.BytesIO(b"x" * 250))
    parts = [data for key, data in server.objects.items() if urlsplit(key).path == "/bucket/large"]
    assert [len(part) for part in parts] == [100, 100, 50]

"""A real S3 server on loopback."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support import free_port, until

BUCKET = "flywheel"
KEY, SECRET = "made-up-key", "made-up-secret-7f3a9c"


def environment(endpoint):
    """Enough for boto3 to reach `endpoint`, and to look nowhere else."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }


def point_at(endpoint, patch):
    """For this process and those that it starts. The developer's own AWS settings are dropped."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    for name, value in environment(endpoint).items():
        patch.setenv(name, value)


@contextmanager
def running_s3(home):
    """The endpoint of a SeaweedFS that keeps its files in `home`, and has an empty `BUCKET`."""
    if not shutil.which("weed"):
        pytest.fail("SeaweedFS's `weed` is not on PATH. Run `make test-s3`.")
    identities = [_identity("admin", "Admin"), _identity(KEY, "Read", "Write", "List")]
    (home / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = ports | {
        "dir": home,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 50,
        "volume.minFreeSpace": "100MiB",
        "s3": "true",
        "s3.port.iceberg": 0,
        "s3.config": home / "s3.json",
    }
    command = ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]
    with (home / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=home, stdout=log, stderr=log)
    try:
        until(lambda: _listens(ports["s3.port"], server, home), seconds=60)
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        with pytest.MonkeyPatch.context() as patch:
            point_at(endpoint, patch)
            config = Config(retries={"total_max_attempts": 1})
            admin = boto3.Session("admin", SECRET).client("s3", config=config)
            until(lambda: _takes_writes(admin), seconds=60)
        yield endpoint
    finally:
        server.kill()
        server.wait()


def _identity(key, *actions):
    credentials = [{"accessKey": key, "secretKey": SECRET}]
    return {"name": key, "credentials": credentials, "actions": actions}


def _listens(port, server, home):
    assert server.poll() is None, (home / "log").read_text()
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _takes_writes(admin):
    with suppress(BotoCoreError, ClientError):
        admin.create_bucket(Bucket=BUCKET)
    with suppress(BotoCoreError, ClientError):
        admin.put_object(Bucket=BUCKET, Key="ready", Body=b"x")
        return admin.delete_object(Bucket=BUCKET, Key="ready")
    return None

import subprocess
import sys

import pytest

from robot_flywheel.errors import InputError
from robot_flywheel.store.url import open_store


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:hunter2@bucket/prefix",
        "s3://key:hunter2/more@bucket",
        "s3://key:hunter2/prefix",
        "s3://bucket/prefix?secret=hunter2",
        "https://key:hunter2@127.0.0.1/bucket",
        "gs://bucket/hunter2",
        "s3:/bucket/hunter2",
        "s3://",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="s3://bucket/prefix") as refusal:
        open_store(url)
    assert "hunter2" not in str(refusal.value)


def test_a_folder_does_not_pay_for_boto3():
    code = (
        "import sys; from robot_flywheel.store import probe, url; "
        "probe.check_conditional_writes(url.open_store('.')); sys.exit('boto3' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

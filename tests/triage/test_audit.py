import numpy as np
import pytest

from robot_flywheel.schema import parse_json
from robot_flywheel.triage.audit import KNOWN, Audit, Stratum, draw

STRATA = ["yes"] * 30 + ["no"] * 4 + ["no flag"] + [KNOWN] * 5


@pytest.mark.parametrize(("places", "of_known"), [(2, 0), (3, 0), (12, 0), (37, 0.4), (99, 1)])
def test_every_unknown_outcome_is_drawn_as_often_as_is_recorded(places, of_known):
    rng, drawn, recorded = np.random.default_rng(0), np.zeros(40), np.zeros(40)
    for _ in range(1500):
        for sample in draw(np.arange(40), STRATA, places, rng):
            drawn[sample.rows] += 1
            recorded[sample.among] = sample.inclusion
    assert recorded[:35].all()
    assert recorded[35:].tolist() == [of_known] * 5
    assert recorded.sum() == pytest.approx(min(places, 40))
    assert drawn / 1500 == pytest.approx(recorded, abs=0.05)


def test_the_misses_of_a_stratified_audit_are_unbiased_and_their_interval_holds_the_truth():
    # 60 of the robot's 800 successes failed, 20 of them flagged. 100 other failures are flagged.
    row, rng = np.arange(900), np.random.default_rng(0)
    strata = ["yes"] * 800 + ["no"] * 40 + [KNOWN] * 60
    failed, flagged = (row < 60) | (row >= 800), ((row >= 40) & (row < 100)) | (row >= 800)
    found = []
    for _ in range(300):
        samples = draw(row, strata, 40, rng)
        audit = Audit(
            thresholds={},
            population=900,
            flagged={str(one): flagged[one] for sample in samples for one in sample.rows},
            strata=[
                Stratum(
                    size=len(among),
                    flagged=flagged[among].sum(),
                    failed=None if len(rows) else 60,
                    sample=map(str, rows),
                )
                for rows, among in samples
            ],
        )
        found.append(audit.misses({one: failed[int(one)] for one in audit.flagged}))
    assert np.mean([900 * one.of_episodes.value for one in found]) == pytest.approx(40, abs=4)
    for rates, truth in zip(zip(*found, strict=True), (40 / 160, 40 / 900), strict=True):
        assert np.mean([one.low <= truth <= one.high for one in rates]) >= 0.95


def test_an_audit_of_version_1_is_a_simple_sample():
    stored = b'{"format_version":1,"thresholds":{},"population":9,"flagged":{"a":true,"b":false}}'
    misses = parse_json(Audit, stored, "audit").misses({"a": True, "b": True})
    assert (misses.of_failures.value, misses.of_failures.n) == (0.5, 2)

"""Faults under load through the layer. tools/bench runs all of them on both clusters."""

import pytest

from fsbench.faults import FAULTS, try_fault
from support import long


@pytest.mark.parametrize("name", [long(name) if "restarted" in name else name for name in FAULTS])
@pytest.mark.timeout(300)
@pytest.mark.timing
def test_acknowledged_data_is_whole_and_the_outage_is_shown(labs, name):
    after = try_fault(labs.get("moosefs", "no-proxy", "fsync"), name)
    part = FAULTS[name][1]
    assert after.acknowledged > 10 and after.damaged == []
    if name == "fsprism killed":
        assert after.error_through_layer and not after.error_without
    else:
        assert after.error_through_layer == after.error_without
        assert bool(after.error_without) != bool(part)
    if part:  # the client's own pauses between retries are the client's
        assert after.stalls[part] > 0.3 and after.stalls[part] + after.stalls["client"] > 0.8

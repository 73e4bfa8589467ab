"""Each whole job beside its peer."""

import pytest

from jobs import JOBS


@pytest.mark.parametrize("name", JOBS)
def test_job(versus, tmp_path, name):
    job = JOBS[name](tmp_path)
    if not job:
        pytest.skip("PQDCORE_DATA is not set")
    versus(job.ours, job.peer, check=job.check, rounds=job.rounds)

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds madrid/, pems-bay/, metr-la/ and nyc-311/."""
    folder = os.environ.get("THINSENSE_DATA")
    if not folder:
        pytest.skip("needs the real data: set THINSENSE_DATA")
    return Path(folder).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("THINSENSE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped although THINSENSE_NO_SKIPS is set: {report.longrepr[2]}"
    return report

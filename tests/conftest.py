import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from rig import Mosquitto

from thinsense.broker.transport.embedded import embedded_broker

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Under nohup the commands would inherit an ignored SIGHUP. They inherit no handler.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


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


@pytest.fixture(scope="session", autouse=True)
def model_cache(tmp_path_factory):
    """Tests share their trained models with each other, and never with the user."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["THINSENSE_CACHE"] = os.environ.get("THINSENSE_TEST_CACHE") or str(shared / "cache")


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as broker:
        yield broker


@pytest.fixture(params=["embedded", "mosquitto"])
def broker(request):
    """The address of each real broker in turn."""
    if request.param == "mosquitto":
        yield request.getfixturevalue("mosquitto").address
    else:
        with embedded_broker() as address:
            yield address

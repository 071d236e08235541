import os
from contextlib import ExitStack, closing

import pytest

from tests.rules.live.brokers.checks import Check
from tests.rules.live.brokers.flights import WEEK, Flights
from tests.rules.live.brokers.servers import MockKafka, Mosquitto


@pytest.fixture(autouse=True)
def own_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HOLDTRUE_MQTT_", "HOLDTRUE_KAFKA_"))]:
        monkeypatch.delenv(name)
    # The mock sits out each of these waits in full.
    monkeypatch.setenv("HOLDTRUE_KAFKA_FETCH_WAIT_MAX_MS", "5")
    monkeypatch.setenv("HOLDTRUE_KAFKA_SESSION_TIMEOUT_MS", "4000")
    monkeypatch.setenv("HOLDTRUE_KAFKA_HEARTBEAT_INTERVAL_MS", "300")


@pytest.fixture
def unstarted(tmp_path_factory):
    with closing(Mosquitto(tmp_path_factory.mktemp("mosquitto"))) as broker:
        yield broker


@pytest.fixture
def mqtt(unstarted):
    return unstarted.start()


@pytest.fixture
def kafka():
    with closing(MockKafka()) as broker:
        yield broker


@pytest.fixture(params=["mqtt", "kafka"])
def broker(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def start(folder):
    """Start `holdtrue check` as a process. Unless a test gives a lateness, findings do not wait."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(closing(Check("--lateness=0", *arguments, **options)))


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    return Flights(WEEK, tmp_path_factory.mktemp("week"))


@pytest.fixture(scope="session")
def year(year_file, tmp_path_factory):
    return Flights(year_file, tmp_path_factory.mktemp("year"))


@pytest.fixture(params=["week", pytest.param("year", marks=pytest.mark.slow)])
def flights(request):
    return request.getfixturevalue(request.param)

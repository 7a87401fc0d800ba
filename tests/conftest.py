import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from devtools.services.kafka import Kafka
from devtools.services.redis import Redis
from devtools.services.servers import Unavailable
from devtools.traffic import warm_up
from gmcnn import train
from gmcnn.engines.devices import gpu_count
from tests.samples import labelled_posts

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # A test ends before more would pay.
os.environ["HF_HUB_OFFLINE"] = "1"
if not gpu_count():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def start_service(stack, make):
    try:
        return stack.enter_context(make())
    except Unavailable as reason:
        if os.environ.get("CI") == "true":
            pytest.fail(f"CI must test on the real service: {reason}")
        pytest.skip(f"NOT TESTED ON THE REAL SERVICE: {reason}")


@pytest.fixture(scope="session")
def kafka():
    quick = {"transaction.abort.timed.out.transaction.cleanup.interval.ms": 500}
    with ExitStack() as stack:
        cluster = start_service(stack, lambda: Kafka(secured=True, overrides=quick))
        warm_up(cluster.address)
        yield cluster


@pytest.fixture
def service():
    """Starts a service of the test's own."""
    with ExitStack() as stack:
        yield lambda make: start_service(stack, make)


@pytest.fixture
def redis_server(service):
    return service(Redis)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "mood"
    train(labelled_posts(300), folder, dev=labelled_posts(60, seed=1), vectors="none", epochs=2, device="cpu")
    return folder

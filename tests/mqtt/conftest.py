"""A cluster for the run, a gateway and a Mosquitto for each module, and more gateways on demand."""

import functools
import signal

import pytest

pytest.register_assert_rewrite("mqtt.client", "mqtt.exchanges", "mqtt.packets", "mqtt.servers")

from mqtt.servers import Gateway, Mosquitto, running_cluster  # noqa: E402


@pytest.fixture(scope="session")
def rig(tmp_path_factory, wait_until):
    """`next(rig.ports)` is a free port. A test that breaks a broker also asks for `healing`."""
    with running_cluster(tmp_path_factory.mktemp("mqtt"), wait_until) as running:
        yield running


@pytest.fixture
def new_rig(tmp_path, wait_until):
    """For a test that needs a cluster without the sessions and retained messages of others."""
    with running_cluster(tmp_path, wait_until) as running:
        yield running


@pytest.fixture
def healing(rig):
    yield
    rig.up()


@pytest.fixture(scope="module")
def module_gateway(rig):
    running = Gateway(rig)
    yield running
    assert running.stop() == 0, running.log()


@pytest.fixture(scope="module")
def module_mosquitto(rig):
    running = Mosquitto(rig)
    yield running
    running.kill()


def lend(server):
    yield server
    server.close_clients()
    assert server.is_running(), server.log()


@pytest.fixture
def gateway(module_gateway):
    """With the default flags. The tests of a module share it, so none may end it."""
    yield from lend(module_gateway)


@pytest.fixture
def mosquitto(module_mosquitto):
    yield from lend(module_mosquitto)


@pytest.fixture
def start_gateway(rig):
    """`start_gateway(*flags)` returns one that is ready. It is stopped after the test."""
    started = []

    def start(*flags):
        started.append(Gateway(rig, *flags))
        return started[-1]

    yield start
    for each in started:
        each.close_clients()
    running = list(filter(Gateway.is_running, started))
    for each in running:
        each.signal(signal.SIGCONT)
    assert [each.log() for each in running if each.stop() != 0] == []


@pytest.fixture(params=["mosquitto", "gateway"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[4, 5], ids=["v311", "v5"])
def version(request):
    return request.param


@pytest.fixture
def connect(server, version):
    """For a test that runs against both servers, in both versions."""
    return functools.partial(server.connect, version=version)

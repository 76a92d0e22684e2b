"""A data folder and a backup that Tanist 0.2 has written. Every later release must open both."""

import shutil

import pytest

from conftest import REPOSITORY
from mqtt.servers import Gateway, history, json_lines
from resizing.rig import own_cluster

FIXTURES = REPOSITORY / "tests/fixtures"


@pytest.fixture(params=["format-2", "backup-2"])
def rig(request, tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as new:
        if request.param == "backup-2":
            new.up("--brokers", 1, "--restore", FIXTURES / "backup-2")
        else:
            shutil.copytree(FIXTURES / "format-2", new.data_dir(1))
            new.finish("tanistd", "verify", new.data_dir(1))
            new.up("--brokers", 1)
        yield new


def listing(rig, command, key):
    return {each[key]: each for each in json_lines(rig, command)}


def test_all_that_was_stored_is_there(rig):
    assert history(rig, "sports/packed") == ["Spurs", "Warriors"]
    assert history(rig, "logged") == ["Eagles"] and history(rig, "dead/cooks") == ["bad"]
    *_, key = json_lines(rig, "sub", "sports/packed", "--from", "key", "--count", 1)
    assert (key["payload"], key["mark"], key["headers"]) == ("Warriors", 30, {"k": "v"})
    assert rig.tanist("history", "sports/packed", "--since", "2026-12-31T13:00:00Z", "--until",
                      "2026-12-31T14:00:00Z") == "Spurs\nWarriors\n"

    topics = listing(rig, "topics", "topic")
    assert topics["sports/packed"]["keep_messages"] == 2 and topics["cameras/1"]["relayed"]
    assert "filler" not in topics
    rig.tanist("pub", "sports/new", "a", "b", "c")
    assert history(rig, "sports/new") == ["b", "c"]

    archive = listing(rig, "durables", "durable")["archive"]
    assert (archive["lag"], archive["hold"]) == (1, True)
    assert listing(rig, "groups", "group")["cooks"]["dead"] == 1
    job = rig.tanist("work", "jobs", "--group", "cooks", "--attempts", 1, "--count", 1)
    assert job == "later\n"

    gateway = Gateway(rig)
    assert gateway.retained("plant/#")["plant/boiler"].text == "71.5"
    sleeper = gateway.connect("sleeper", version=4, persistent=True)
    assert sleeper.connack.session_present and sleeper.receive().text == "71.5"
    gateway.close_clients()

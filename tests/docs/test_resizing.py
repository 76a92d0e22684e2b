"""Follows docs/resizing.md in one bash, with its commands as they stand, but on free ports."""

import json

import pytest
from conftest import REPOSITORY
from test_tutorial import Tutorial, new_shell

PAGE = REPOSITORY / "docs" / "resizing.md"


class Guide(Tutorial):
    def __init__(self, shell, cluster):
        text = PAGE.read_text()
        text = text.replace("up --detach", f"up --detach --port-base {cluster.port_base}")
        text = text.replace("127.0.0.1:7007", f"127.0.0.1:{cluster.spare_ports[0]} --http off")
        self.shell = shell
        self.sections = [section for section in text.split("\n## ") if "```" in section]

    def voters_after(self, heading):
        self.follow(heading)
        brokers = json.loads(self.shell.run("tanist status --json"))["brokers"]
        assert all(broker["voter"] for broker in brokers)
        return [broker["id"] for broker in brokers]


@pytest.fixture
def guide(tmp_path, wait_until):
    with new_shell(tmp_path, wait_until) as (shell, cluster):
        yield Guide(shell, cluster)


def test_one_broker_grows_and_moves_and_keeps_its_message(guide, wait_until):
    assert guide.voters_after("Start with one broker") == [1]
    assert guide.voters_after("Grow from one to three") == [1, 2, 3]
    assert guide.voters_after("Grow from three to five") == [1, 2, 3, 4, 5]
    assert guide.voters_after("Move to new machines") == [4, 5, 6]
    assert guide.voters_after("Add a broker by hand") == [4, 5, 6]
    wait_until(lambda: guide.shell.run("jobs -r") == "")
    assert guide.voters_after("Remove a dead broker") == [5, 6, 8]
    guide.follow("Check, and clean up")
    assert guide.sections == []

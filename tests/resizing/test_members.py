"""`tanist brokers`, with real brokers."""

import json
import signal

import pytest
from rig import Feed, own_cluster


@pytest.fixture
def rig(tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as made:
        yield made


def test_a_feed_and_its_clients_follow_the_cluster_to_new_brokers(rig):
    rig.up()
    feed = Feed(rig)
    assert [rig.run("add"), rig.run("add")] == ["4\n", "5\n"]
    assert rig.voters() == [1, 2, 3, 4, 5]
    feed.check_flows()

    assert rig.run("add") == "6\n"
    old = [1, 2, 3]
    while old:
        leader = rig.status()["leader"]
        leaving = leader if leader in old else old[0]
        rig.run("remove", leaving)
        old.remove(leaving)
        feed.check_flows()
    assert rig.voters() == [4, 5, 6]
    rig.kill_leader()
    feed.check_each_came_once()


def test_one_broker_grows_to_three_and_can_then_die(rig):
    rig.up("--brokers", 1)
    feed = Feed(rig)
    for id in 2, 3:
        rig.start_broker(id)
        status = json.loads(rig.tanist("brokers", "add", id, "--learner", "--json"))
        assert status["level"] == 2
        assert status["brokers"][-1].items() >= {
            "id": id, "role": "learner", "voter": False, "joining": False, "caught_up": True,
            "version": status["brokers"][0]["version"], "subscriptions": 0}.items()
    assert rig.members()[1]["subscriptions"] == 2
    for id in 2, 3:
        rig.tanist("brokers", "add", id)
    assert rig.voters() == [1, 2, 3]
    rig.run("kill", 1)
    feed.check_each_came_once()


def test_a_removed_broker_says_why_it_stops_whenever_it_comes_back(rig):
    rig.up()
    running = rig.start_broker(4)
    rig.tanist("brokers", "add", 4)
    rig.tanist("brokers", "remove", 4)
    assert running.wait() == 2
    assert "broker 4 was removed from the cluster" in running.last_words()

    rig.run("add")
    rig.run("kill", 3)
    rig.tanist("brokers", "remove", 3)
    feed = Feed(rig)
    epoch = rig.status()["epoch"]
    returned = rig.start_broker(3, "--voters", "1,2,3", folder=rig.data_dir(3))
    assert returned.wait() == 2
    assert "broker 3 was removed from the cluster" in returned.last_words()
    assert rig.status()["epoch"] == epoch
    feed.check_each_came_once()


def test_without_zookeeper_a_removed_broker_hears_it_from_the_others(rig):
    rig.up()
    frozen = rig.start_broker(4)
    rig.tanist("brokers", "add", 4)
    frozen.process.send_signal(signal.SIGSTOP)
    rig.tanist("brokers", "remove", 4)
    feed = Feed(rig)
    epoch = rig.status()["epoch"]

    rig.run("kill", "zookeeper")
    frozen.process.send_signal(signal.SIGCONT)
    assert frozen.wait() == 2
    assert "broker 4 was removed from the cluster" in frozen.last_words()

    # One that starts afresh knows no other's address.
    restarted = rig.start_broker(4, "--join", "--startup-timeout", "2s")
    assert restarted.wait() == 4
    assert "cannot reach ZooKeeper" in restarted.last_words()
    feed.check_flows()
    rig.run("start", "zookeeper")
    assert rig.status()["epoch"] == epoch
    feed.check_each_came_once()


def test_a_bad_id_is_refused_in_one_line_and_changes_nothing(rig):
    rig.up()
    rig.run("remove", rig.run("add", "--learner").strip())
    for arguments, words in [
            (["add", 2], "the id 2 is in use"),
            (["add", 2, "--learner"], "the id 2 is in use"),
            (["add", 4], "broker 4 was removed"),
            (["add", 9, "--timeout", "2s"], "no broker 9 is waiting to be added"),
            (["remove", 4], "broker 4 is not a member"),
            (["remove", 9], "broker 9 is not a member")]:
        assert words in rig.refusal("tanist", "brokers", *arguments)
    for arguments in ["add", 0], ["add", 1000], ["add", "four"], ["remove"]:
        assert "ID" in rig.refusal("tanist", "brokers", *arguments, code=2)

    reused = rig.start_broker(4)
    assert reused.wait() == 2
    assert "broker 4 was removed" in reused.last_words()
    founder = rig.start_broker(7, "--voters", "5,6,7")
    assert founder.wait() == 1
    assert "a new member needs --join" in founder.last_words()
    twin = rig.start_broker(2)
    assert twin.wait() != 0
    assert "broker 2" in twin.last_words() or "id 2" in twin.last_words()
    assert list(rig.members()) == [1, 2, 3]
    rig.await_level_logs()


def test_a_removal_that_would_leave_no_majority_is_refused(rig, wait_until):
    rig.up()
    leader = rig.status()["leader"]
    dead, alive = [id for id in (1, 2, 3) if id != leader]
    rig.run("kill", dead)
    wait_until(lambda: rig.members()[dead]["role"] == "down")
    for needed in alive, leader:
        line = rig.refusal("tanist", "brokers", "remove", needed, "--timeout", "3s")
        assert f"without a working majority: broker {dead} is down" in line
    assert rig.voters() == [1, 2, 3]

    rig.tanist("brokers", "remove", dead)
    rig.tanist("brokers", "remove", leader)
    assert "only voter" in rig.refusal("tanist", "brokers", "remove", alive)
    rig.tanist("pub", "t", "still here")


def test_one_change_runs_at_a_time_and_outlives_its_command(rig, wait_until):
    rig.up()
    joiner = rig.start_broker(4)
    rig.tanist("brokers", "add", 4, "--learner")
    joiner.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: rig.members()[4]["role"] == "down")
    adding = rig.start("tanist", "brokers", "add", 4, "--timeout", "1m")
    wait_until(lambda: "broker 4 does not answer" in adding.stderr.read_text())
    assert "joining" in rig.tanist("status")
    assert "broker 4 is still being added" in rig.refusal("tanist", "brokers", "remove", 1)

    adding.process.send_signal(signal.SIGINT)
    assert adding.wait() == 4
    assert "the cluster goes on adding broker 4" in adding.last_words()
    joiner.process.send_signal(signal.SIGCONT)
    wait_until(lambda: rig.voters() == [1, 2, 3, 4])


def test_a_folder_of_another_cluster_does_not_join(rig):
    rig.up("--brokers", 1)
    elsewhere = f"{rig.zookeeper}/elsewhere"
    folder = rig.scratch / "foreign"
    foreign = rig.start("tanistd", "--id", 4, "--voters", 4, "-z", elsewhere, "--data-dir", folder,
                        "--listen", f"127.0.0.1:{next(rig.ports)}", "--http", "off")
    rig.tanist("pub", "t", "theirs", "-z", elsewhere)
    foreign.process.terminate()
    foreign.wait()
    identity = (folder / "identity.json").read_text()

    stray = rig.start_broker(4, folder=folder)
    assert stray.wait() != 0
    assert "cluster" in stray.last_words()
    assert "no broker 4" in rig.refusal("tanist", "brokers", "add", 4, "--timeout", "2s")
    assert (folder / "identity.json").read_text() == identity
    assert list(rig.members()) == [1]


def test_a_change_needs_the_permission_to_administer_everything(rig, wait_until):
    rig.up("--secure")
    keys = rig.folder / "keys"
    made = json.loads(rig.tanist("keygen", rig.scratch / "local", "--cluster", keys / "cluster.pub",
                                 "--json"))
    permissions = (keys / "permissions.json").read_text()
    entry = {"name": "local", "key": made["public_key"], "publish": ["#"], "subscribe": ["#"],
             "administer": ["sports/#", "+"]}
    rig.run("down")
    (keys / "permissions.json").write_text(
        permissions.replace('"clients": [', f'"clients": [{json.dumps(entry)},'))
    rig.up()
    assert rig.run("add", "--learner") == "4\n"

    for command in ["upgrade"], ["brokers", "add", 4], ["brokers", "remove", 4]:
        assert "administer" in rig.refusal("tanist", *command, "--key-file", made["key_file"])
    assert (list(rig.members()), rig.voters()) == ([1, 2, 3, 4], [1, 2, 3])
    rig.tanist("upgrade")
    rig.tanist("brokers", "add", 4)
    rig.run("remove", 1)
    assert rig.voters() == [2, 3, 4]

"""Users: their passwords, their permissions, and the file that lists them."""

import json
import os
import pty
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mqtt.client import PATIENCE_S, Client, unique
from mqtt.packets import Will
from mqtt.servers import Gateway, history, json_lines
from mqtt.users import Users

NOT_AUTHORIZED, BUSY, STANDBY = 0x87, 0x89, 0x10


@pytest.fixture
def users(rig, tmp_path):
    return Users(rig, tmp_path / "users.json")


@pytest.fixture
def guarded(users, start_gateway):
    """`ann` may do everything, and `bob` a little."""
    users.add("ann", "--publish", "#", "--subscribe", "#", "--share", "#")
    users.add("bob", "--publish", "test/+/bob/#", "--subscribe", "test/+/news/+",
              "--share", "test/+/jobs")
    return start_gateway("--users", users.path)


def log_in(gateway, name, *arguments, **fields):
    return gateway.connect(*arguments, username=name, password=f"{name}'s secret", **fields)


def verdict(gateway, name, password, version=5):
    return gateway.dial(version).try_connect(username=name, password=password).reason


def await_reload(gateway, change):
    before = gateway.log().count("in force")
    change()
    gateway.rig.wait_until(lambda: gateway.log().count("in force") > before)


def test_only_the_right_password_gets_in(guarded, version):
    refused = NOT_AUTHORIZED if version == 5 else 5
    for _ in range(2):  # The second time, the right one is remembered.
        for name, password in [(None, None), ("ann", None), ("ann", ""), ("ann", "bob's secret"),
                               ("Ann", "ann's secret"), ("ann", "ann's secret\0"), ("", ""),
                               ("ann", "x" * 60_000), ("x" * 60_000, "x")]:
            assert verdict(guarded, name, password, version) == refused
        assert verdict(guarded, "ann", "ann's secret", version) == 0
    assert guarded.site.metrics()['tanist_mqtt_refused_logins_total{cause="credentials"}'] == 18
    assert "secret" not in guarded.log()


def test_without_a_users_file_any_credentials_will_do(gateway):
    assert verdict(gateway, "anybody", "anything") == 0


def test_what_is_not_listed_is_forbidden(rig, guarded, topic):
    bob = log_in(guarded, "bob")
    assert bob.try_publish(f"{topic}/bob/a").reason == 0
    assert bob.try_publish(f"{topic}/ann", "m", retain=True).reason == NOT_AUTHORIZED
    granted = [f"{topic}/news/+", f"{topic}/news/a", f"$share/{bob.id}/{topic}/jobs"]
    refused = [f"{topic}/news/#", "#", f"{topic}/jobs", f"$share/{bob.id}/{topic}/news/a"]
    assert bob.try_subscribe(*[(each, 1) for each in granted + refused]) == [
        *[1] * len(granted), *[NOT_AUTHORIZED] * len(refused)]
    assert guarded.dial().try_connect(username="bob", password="bob's secret",
                                      will=Will(f"{topic}/ann")).reason == NOT_AUTHORIZED
    assert history(rig, f"{topic}/ann") == []
    assert log_in(guarded, "ann").subscribe(f"{topic}/ann").drain(f"{topic}/ann") == []


@pytest.mark.parametrize("clean", [True, False])
def test_one_user_cannot_take_over_anothers_session(guarded, users, start_gateway, topic, clean):
    other = start_gateway("--users", users.path)

    def intrude():
        assert other.dial().try_connect(ann.id, clean=clean, username="bob",
                                        password="bob's secret").reason == NOT_AUTHORIZED

    ann = log_in(guarded, "ann", persistent=True).subscribe(topic)
    intrude()
    ann.ping()
    ann.disconnect()
    log_in(guarded, "ann").publish(topic, "waiting")
    intrude()
    assert log_in(other, "ann", ann.id, persistent=True).receive().text == "waiting"


def test_rules_rank_devices_and_bound_the_strength_that_they_ask_for(rig, users, start_gateway,
                                                                     topic):
    users.add("main", "--publish", topic, "--strength", 10)
    users.add("spare")
    users.set("spare", publish=["#", {"topics": topic, "strength": 1, "max_strength": 20}])
    gateway = start_gateway("--users", users.path)
    log_in(gateway, "main", version=4).publish(topic, "main")
    assert log_in(gateway, "spare").publish(topic, "spare").reason == STANDBY
    [owners] = json_lines(rig, "owners", topic)
    assert [claim["strength"] for claim in owners["claims"]] == [10, 1]

    def ask(name, strength):
        client = log_in(gateway, name, user=[("tanist-strength", str(strength))])
        return client.try_publish(topic, f"{name} {strength}").reason

    assert [ask("main", 11), ask("spare", 21), ask("spare", 20)] == [NOT_AUTHORIZED] * 2 + [0]
    assert history(rig, topic) == ["main", "spare 20"]


def test_a_change_to_the_file_closes_only_the_connections_that_it_concerns(guarded, users, topic):
    ann = log_in(guarded, "ann")
    for change in [lambda: users.set("bob", publish=[topic]), lambda: users.add("bob"),
                   lambda: users.remove("bob")]:
        bob = log_in(guarded, "bob")
        await_reload(guarded, change)
        assert bob.ending() == NOT_AUTHORIZED
    assert verdict(guarded, "bob", "bob's secret") == NOT_AUTHORIZED
    await_reload(guarded, lambda: users.add("cy", "--publish", topic))
    log_in(guarded, "cy").publish(topic)
    ann.ping()

    await_reload(guarded, lambda: users.add("ann", password="new"))
    assert verdict(guarded, "ann", "ann's secret") == NOT_AUTHORIZED
    assert verdict(guarded, "ann", "new") == 0


def test_a_user_who_is_removed_has_no_will_sent(rig, guarded, users, topic):
    await_reload(guarded, lambda: users.add("cy", "--publish", topic))
    cy = log_in(guarded, "cy", will=Will(topic, "revoked"))
    await_reload(guarded, lambda: users.remove("cy"))
    assert cy.ending() == NOT_AUTHORIZED
    await_reload(guarded, lambda: users.add("cy", "--publish", topic))
    log_in(guarded, "cy", client_id=cy.id).publish(topic, "back")  # It waits for earlier wills.
    assert history(rig, topic) == ["back"]


def test_a_bad_file_changes_nothing(guarded, users):
    def state():
        metrics = guarded.site.metrics()
        return [metrics[f'tanist_mqtt_{name}{{file="users"}}']
                for name in ("file_broken", "reload_errors_total")]

    ann, good = log_in(guarded, "ann"), users.path.read_text()
    await_reload(guarded, lambda: users.replace(good[:-5]))
    await_reload(guarded, users.path.unlink)
    assert state() == [1, 2] and "the earlier version stays" in guarded.log()
    log_in(guarded, "bob")
    assert verdict(guarded, None, None) == NOT_AUTHORIZED
    await_reload(guarded, lambda: users.replace("\ufeff// A comment.\r\n" + good))
    assert state() == [0, 2]
    ann.ping()


def test_a_session_does_not_keep_a_subscription_that_its_user_has_lost(guarded, users, topic):
    lost, kept = f"{topic}/news/lost", f"{topic}/news/kept"
    bob = log_in(guarded, "bob", persistent=True).subscribe(lost).subscribe(kept)
    bob.disconnect()
    await_reload(guarded, lambda: users.set("bob", subscribe=[kept]))
    ann = log_in(guarded, "ann")
    ann.publish(lost, "waiting")
    bob = log_in(guarded, "bob", bob.id, persistent=True)
    ann.publish(lost, "live")
    assert bob.drain(kept, ann) + bob.drain(kept, ann) == []


def begin_login(gateway, host, name, password):
    stream = socket.create_connection(("127.0.0.1", gateway.port), PATIENCE_S, (host, 0))
    client = Client(stream, 5)
    gateway.clients.append(client)
    client.send(client.encode.connect(unique(), username=name, password=password))
    return client


def test_one_hosts_wrong_guesses_lock_no_other_out(guarded):
    def refusals(cause):
        return guarded.site.metrics()[f'tanist_mqtt_refused_logins_total{{cause="{cause}"}}']

    for number in range(400):
        begin_login(guarded, "127.0.0.2", f"guess{number}", "x")
    guarded.rig.wait_until(lambda: refusals("busy") > 0)
    log_in(guarded, "ann")
    assert refusals("busy") + refusals("credentials") < 400, "it did not wait for them all"


def test_guesses_at_one_name_lock_no_other_name_of_that_host_out(guarded):
    guesses = [begin_login(guarded, "127.0.0.1", "ann", str(number)) for number in range(300)]
    log_in(guarded, "bob")
    assert {guess.next().reason for guess in guesses} == {NOT_AUTHORIZED, BUSY}


def test_a_fleet_with_one_password_gets_in_at_once(guarded):
    fleet = [begin_login(guarded, "127.0.0.1", "ann", "ann's secret") for _ in range(400)]
    assert {device.next().reason for device in fleet} == {0}


def test_permissions_never_exceed_the_gateways_key(new_rig, tmp_path):
    rig, keys = new_rig, new_rig.folder / "keys"
    rig.run("down")
    rig.up("--secure")
    public = rig.tanist("keygen", tmp_path / "gateway", "--cluster", keys / "cluster.pub").strip()

    def permit(**rights):
        (keys / "new").write_text(json.dumps({"clients": [{"name": "g", "key": public, **rights}]}))
        (keys / "new").replace(keys / "permissions.json")
        rig.run("down")
        rig.up()

    users = Users(rig, tmp_path / "users.json")
    users.add("ann", "--publish", "#", "--subscribe", "#", "--share", "#")
    flags = "--users", users.path, "--key-file", tmp_path / "gateway.key"
    permit(publish=["open/#"], subscribe=["open/#"])
    assert "$mqtt/" in rig.refusal("tanist", "mqtt", "--listen", f"127.0.0.1:{next(rig.ports)}",
                                   *flags)

    permit(publish=["$mqtt/#", "open/#"], subscribe=["$mqtt/#", "open/#"], hold=["$mqtt/#"],
           administer=["$mqtt/#"], work=["open/jobs"])
    gateway = Gateway(rig, *flags)
    ann = log_in(gateway, "ann")
    assert ann.try_publish("shut/a", "m", retain=True).reason == NOT_AUTHORIZED
    assert ann.try_publish("open/a", user=[("tanist-strength", "1")]).reason == NOT_AUTHORIZED
    filters = "open/b", "$share/g/open/jobs", "shut/#", "#", "$share/g/open/b", "$mqtt/journal"
    assert ann.try_subscribe(*[(each, 1) for each in filters]) == [1, 1] + [NOT_AUTHORIZED] * 4
    for topic in ("open/b", "open/jobs"):
        ann.publish(topic, topic)
        assert ann.receive().text == topic
    assert gateway.site.metrics()["tanist_mqtt_retained_messages"] == 0
    gateway.close_clients()


def user_with(**members):
    return json.dumps({"users": [{"name": "a", **members}]})


HASH = "$argon2id$v=19$m={},t=2,p=1$" + "A" * 22 + "$" + "A" * 43


@pytest.mark.parametrize("text, cause", [
    ("", "parse error at line 1, column 1"),
    ("a:$7$101$hash", "a users file is JSON"),
    ("{}", "'users' is missing"),
    ('{"users": [{"name": "a"},]}', "a comma too many"),
    ('{"users": [{"name": "a"}, {"name": "a"}]}', "item 2 of 'users': the user 'a' stands twice"),
    ('{"version": 2, "users": []}', "'version' 1"),
    (user_with(name="a\n"), "name"),
    (user_with(pasword="x"), "the nearest valid one is 'password'"),
    (user_with(password="hunter2"), "must be an Argon2id hash"),
    (user_with(password=""), "must be an Argon2id hash"),
    (user_with(password=None), "'password' must be a string"),
    (user_with(password=HASH.format(19456)[:40]), "must be an Argon2id hash"),
    (user_with(password=HASH.format(1 << 22)), "at most 256MiB"),
    (user_with(publish="a/#"), "'publish' must be a list"),
    (user_with(subscribe=["a/#/b"]), "item 1 of 'subscribe'"),
    (user_with(subscribe=["$share/g/a"]), "list just FILTER under 'share'"),
    (user_with(subscribe=["a"] * 101), "at most 100 patterns"),
    (user_with(publish=[{"topics": "a", "strength": "1"}]), "'strength' must be a whole number"),
    (user_with(publish=[{"topics": "a", "strength": 1 << 31}]), "'strength' is not from"),
    (user_with(publish=[{"topics": "a", "strength": 2, "max_strength": 1}]), "is above"),
    (user_with(publish=[{"topics": "a", "deadline": "1s"}]), "needs a 'strength'"),
    (user_with(publish=[{"topics": "a", "strength": 1, "deadline": "1ms"}]), "not from 10ms"),
], ids=lambda value: value[:20])
def test_a_mistake_in_the_file_is_named(rig, users, text, cause):
    users.replace(text)
    line = rig.refusal("tanist", "mqtt", "--listen", f"127.0.0.1:{next(rig.ports)}", "--users",
                       users.path, code=2)
    assert str(users.path) in line and cause in line and "hunter2" not in line


def test_add_user_makes_a_private_file_with_salted_hashes(users):
    for name in "ab":
        assert users.add(name, "--subscribe", "x", password="same") == f"added the user '{name}'\n"
    hashes = [user["password"] for user in users.read()]
    assert hashes[0] != hashes[1] and hashes[0].startswith("$argon2id$v=19$m=19456,t=2,")
    assert users.path.stat().st_mode & 0o777 == 0o600
    assert list(users.path.parent.iterdir()) == [users.path]


def test_add_user_keeps_what_it_is_not_told_to_change(rig, users, tmp_path):
    users.add("a", "--publish", "p", "--strength", -1, "--subscribe", "s", "--subscribe", "t")
    users.add("b", "--share", "j")
    users.path.chmod(0o640)
    before = users.read()
    link = Users(rig, tmp_path / "link")
    link.path.symlink_to(users.path)
    assert json.loads(link.add("a", "--certificate", "--subscribe", "u", "--json")) == {
        "user": "a", "added": False}
    assert users.read() == [
        {"name": "a", "publish": [{"topics": "p", "strength": -1}], "subscribe": ["u"]}, before[1]]
    assert link.path.is_symlink() and users.path.stat().st_mode & 0o777 == 0o640


def test_add_user_keeps_the_rank_of_a_pattern_that_is_given_again(users):
    users.add("a", "--publish", "p", "--strength", 10)
    users.add("a", "--publish", "q", "--publish", "p")
    assert users.read()[0]["publish"] == ["q", {"topics": "p", "strength": 10}]


def test_add_user_loses_no_user_of_another_that_runs_beside_it(users):
    names = [f"user{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: users.add(name, "--certificate"), names))
    assert sorted(user["name"] for user in users.read()) == names


@pytest.mark.parametrize("text, flags, password, cause", [
    ('{"users": []}  // Mine.', [], "x", 'put this into it yourself: {"name":"a","password":"$arg'),
    ('{"clients": []}', [], "x", "unknown key 'clients'"),
    ('{"users": []}', [], "", "the password is empty"),
    ('{"users": []}', [], "x" * 1025, "at most 1024 bytes"),
    ('{"users": []}', ["--publish", "a+"], "x", "--publish"),
    ('{"users": []}', ["--strength", "1"], "x", "--publish"),
], ids=["comments", "other file", "empty", "long", "pattern", "strength"])
def test_add_user_refuses_without_touching_the_file(users, text, flags, password, cause):
    users.replace(text)
    done = users.try_add("a", *flags, password=password)
    assert done.returncode in (1, 2) and cause in done.stderr
    assert users.path.read_text() == text


@pytest.mark.parametrize("again, code", [(b"typed", 0), (b"other", 2)])
def test_add_user_asks_a_terminal_twice_without_echo(users, start_gateway, again, code):
    terminal, theirs = pty.openpty()
    process = subprocess.Popen(users.command("a"), stdin=theirs, stdout=theirs, stderr=theirs)
    shown = b""
    for prompt, answer in [(b"Password: ", b"typed"), (b"Again: ", again)]:
        while not shown.endswith(prompt):
            shown += os.read(terminal, 100)
        os.write(terminal, answer + b"\n")
    assert process.wait(PATIENCE_S) == code
    os.write(terminal, b"echo is back")
    while not shown.endswith(b"echo is back"):
        shown += os.read(terminal, 100)
    os.close(terminal)
    os.close(theirs)
    assert b"typed" not in shown and users.path.exists() == (code == 0)
    if code == 0:
        assert verdict(start_gateway("--users", users.path), "a", "typed") == 0

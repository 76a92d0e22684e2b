"""The routes, readiness, and what the server does about clients that misbehave."""

import contextlib
import fcntl
import os
import shutil
import socket

import pytest


def connect(site):
    return socket.create_connection(("127.0.0.1", site.port), timeout=30)


def test_up_prints_the_page(cluster, sites):
    assert f"the live page: {sites[1].url}\n" in cluster.run("up", "--detach")


def test_every_broker_tells_who_leads_and_where_the_others_are(sites, leader, wait_until):
    for number, site in sites.items():
        wait_until(lambda: all(broker["http"] for broker in site.status()["brokers"]))
        status = site.status()
        assert (status["version"], status["id"], status["leader"]) == (1, number, leader)
        assert status["role"] == ("leader" if number == leader else "follower")
        assert [each["http"] for each in status["brokers"]] == [s.url for s in sites.values()]
        assert site.probe("/healthz") == (200, "ok")
    epoch = sites[leader].status()["epoch"]
    assert sites[leader].probe("/readyz") == (200, f"ready: leading epoch {epoch}")


def test_a_follower_shows_owners_standbys_and_handovers(sites, followers, publisher, programs,
                                                        topic, wait_until):
    def about_topic(key):
        return [each for each in sites[followers[0]].status()[key] if each.get("topic") == topic]

    first = publisher(topic, "first", "--strength", 5)
    publisher(topic, 'a "second" \\')
    first.stdin.write(b"x\ny\n")
    wait_until(lambda: [(each["next_offset"], len(each["claims"]))
                        for each in about_topic("topics")]
               == [(2, 2)])
    assert about_topic("topics")[0]["claims"] == [
        {"publisher": "first", "strength": 5, "live": True, "owns": True},
        {"publisher": 'a "second" \\', "strength": 0, "live": True, "owns": False}]
    assert about_topic("events") == []

    first.kill()
    [event] = wait_until(lambda: about_topic("events"))
    assert [event[key] for key in ("event", "previous", "owner", "offset", "cause")] == [
        "handover", "first", 'a "second" \\', 2, "disconnected"]
    programs.tanist("topic", "delete", topic)
    wait_until(lambda: about_topic("topics")[0]["next_offset"] == 0)
    assert about_topic("topics")[0]["owner"] == 'a "second" \\'


def test_a_leader_without_a_majority_is_healthy_but_not_ready(cluster, sites, leader, followers,
                                                              wait_until):
    for follower in followers:
        cluster.run("kill", follower)
    site = sites[leader]
    wait_until(lambda: site.probe("/readyz")
               == (503, "not ready: it leads, but no majority of the brokers answers"))
    assert site.probe("/healthz") == (200, "ok")
    assert (site.status()["role"], site.status()["leader"]) == ("isolated", None)


def test_a_follower_without_a_leader_is_not_ready(cluster, sites, leader, followers, wait_until):
    cluster.run("kill", followers[0])
    cluster.run("kill", leader)
    wait_until(lambda: sites[followers[1]].probe("/readyz")
               == (503, "not ready: it hears no leader"))


def test_a_restarted_broker_is_ready_only_once_it_has_caught_up(cluster, sites, leader, followers,
                                                                programs, topic, wait_until):
    site = sites[followers[0]]
    cluster.run("kill", followers[0])
    programs.tanist("pub", topic, stdin=("x" * 100_000 + "\n") * 400)
    committed = sites[leader].status()["applied"]
    programs.start("tanist-cluster", "start", followers[0], "--dir", cluster.folder)
    wait_until(site.is_ready)
    assert site.status()["applied"] >= committed
    assert site.status()["totals"]["committed_messages"] == 0, "catching up is no traffic"


def test_a_wiped_broker_is_not_ready_until_it_can_vote(cluster, sites, followers, wait_until):
    wiped, other = followers
    cluster.run("kill", wiped)
    cluster.run("kill", other)
    shutil.rmtree(cluster.folder / f"broker-{wiped}")
    cluster.run("start", wiped)
    wait_until(lambda: sites[wiped].probe("/readyz")[1].startswith("not ready: recovering"))
    assert sites[wiped].probe("/readyz")[0] == 503
    cluster.run("start", other)
    wait_until(sites[wiped].is_ready)
    assert sites[wiped].status()["role"] == "follower"


def test_without_zookeeper_no_broker_is_ready_for_a_rolling_restart(cluster, sites, wait_until):
    cluster.run("kill", "zookeeper")
    for site in sites.values():
        wait_until(lambda: "no connection to ZooKeeper" in site.probe("/readyz")[1])
        assert (site.probe("/readyz")[0], site.probe("/healthz")[0]) == (503, 200)


def test_a_broker_with_a_full_disk_is_not_ready(lone_broker, wait_until):
    site = lone_broker("--min-free", "1000000GB").site
    wait_until(lambda: site.probe("/readyz")
               == (503, "not ready: its disk has less room than --min-free"))


def test_a_blocked_stderr_holds_up_neither_traffic_nor_the_exit(lone_broker, programs, wait_until):
    reader, writer = os.pipe()
    with open(reader, "rb", 0) as log, open(writer, "wb", 0) as filler:
        size = fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)
        filler.write(bytes(size))
        broker = lone_broker("--max-name", 1, stderr=filler)
        wait_until(broker.site.is_ready)
        programs.tanist("pub", "too long", "m", "-z", broker.location, code=1)
        programs.tanist("pub", "t", "m", "-z", broker.location)
        broker.terminate()
        assert broker.wait(30) == 0
        assert log.read(size) == bytes(size)


def test_it_is_read_only_and_requests_are_small(sites):
    site = sites[1]
    refused = site.ask("/status", "POST", "{}")
    assert (refused.status, refused.headers["Allow"]) == (405, "GET, HEAD")
    assert site.ask("/status", body="x").status == 413
    assert site.ask("/status", Cookie="x" * 9000).status == 431
    assert site.ask("/status?any=query").status == 200
    assert site.ask("/identity.json").status == 404
    with connect(site) as client:
        client.sendall(b"no request\r\n\r\n")
        assert client.recv(100).startswith(b"HTTP/1.1 400")


def test_one_connection_serves_several_requests(sites):
    with connect(sites[1]) as client:
        client.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
                       b"GET /healthz HTTP/1.0\r\n\r\n")
        head, get, body = client.makefile("rb").read().split(b"\r\n\r\n")
    assert b"Content-Length: 3" in head and get.startswith(b"HTTP/1.1 200") and body == b"ok\n"


def test_stuck_clients_hold_up_nobody_and_are_closed(sites, leader, programs, topic):
    site = sites[leader]
    with contextlib.ExitStack() as stack:
        stuck = [stack.enter_context(connect(site)) for _ in range(100)]
        for client in stuck[-10:]:
            client.sendall(b"GET /metr")
        stack.enter_context(connect(site)).sendall(b"GET /page.js HTTP/1.1\r\n\r\n" * 1000)
        assert site.is_ready()
        programs.tanist("pub", topic, "committed meanwhile")
        stuck[0].settimeout(1)
        assert stuck[0].recv(1) == b"", "the oldest makes room"
        assert stuck[-1].recv(1) == b"", "the newest runs out of time"


@pytest.mark.parametrize("host, code", [
    ("127.0.0.1:1234", 200), ("LOCALHOST:8080", 200), ("[::1]:8080", 200),
    ("[fd00::7]", 200), ("elsewhere.example", 421),
    ("127.0.0.1.elsewhere.example:7201", 421)])
def test_on_loopback_it_answers_to_no_foreign_name(sites, host, code):
    assert sites[1].ask("/status", Host=host).status == code


def test_only_the_clusters_own_pages_may_read_across_origins(sites, wait_until):
    def allowed(origin):
        return sites[1].ask("/status", Origin=origin).headers["Access-Control-Allow-Origin"]

    for origin in (sites[2].url, f"http://localhost:{sites[3].port}"):
        assert wait_until(lambda: allowed(origin)) == origin
    for origin in ("http://elsewhere.example", "null", "http://127.0.0.1:1", sites[2].url + "0"):
        assert allowed(origin) is None


def test_a_page_on_this_host_may_also_show_that_it_knows_the_cluster(sites):
    def allowed(origin, cluster):
        response = sites[1].ask(f"/status?cluster={cluster}", Origin=origin)
        return response.headers["Access-Control-Allow-Origin"] == origin

    cluster = sites[1].status()["cluster"]
    assert allowed("http://localhost:1", cluster) and allowed("http://[::1]:1", cluster)
    assert not allowed("http://localhost:1", "0" * 16)
    assert not allowed("http://elsewhere.example", cluster)


def test_with_a_token_only_the_probes_and_the_empty_page_are_open(lone_broker, token_file,
                                                                  wait_until):
    site = lone_broker("--http-token-file", token_file).site
    token = token_file.read_text().strip()
    wait_until(site.is_ready)
    assert [site.ask(path).status for path in ("/healthz", "/", "/page.js")] == [200] * 3
    for path in ("/status", "/metrics", "/topics", "/topic?name=t"):
        refused = site.ask(path)
        assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        for wrong in ("", token[:-1], token * 2, token[::-1]):
            assert site.ask(path, Authorization=f"Bearer {wrong}").status == 401
        preflight = site.ask(path, "OPTIONS", **{"Access-Control-Request-Method": "GET"})
        assert "{" not in preflight.text and "tanist_" not in preflight.text
        wait_until(lambda: site.ask(path, Authorization=f"bearer {token}").status == 200)
    stranger = site.ask("/status", Origin="http://elsewhere.example")
    assert stranger.headers["Access-Control-Allow-Origin"] is None


def test_a_gateways_metrics_take_a_token_too(cluster, sites, programs, token_file, wait_until):
    mqtt, port = cluster.spare_ports[-2:]
    gateway = programs.start("tanist", "mqtt", "--listen", f"127.0.0.1:{mqtt}",
                             "--http", f"127.0.0.1:{port}", "--http-token-file", token_file)
    site = type(sites[1])(port)
    wait_until(site.is_ready)
    assert (site.ask("/healthz").status, site.ask("/metrics").status) == (200, 401)
    bearer = f"Bearer {token_file.read_text().strip()}"
    assert "tanist_mqtt_sessions" in site.ask("/metrics", Authorization=bearer).text
    gateway.terminate()
    assert gateway.wait(30) == 0


@pytest.mark.parametrize("text, mode, cause", [
    ("short\n", 0o600, "16 to 512"), ("two words are no token\n", 0o600, "without spaces"),
    ("0123456789abcdef\n", 0o644, "every user has access")])
def test_a_poor_token_is_refused_and_not_repeated(lone_broker, token_file, text, mode, cause):
    token_file.write_text(text)
    token_file.chmod(mode)
    broker = lone_broker("--http-token-file", token_file)
    assert broker.wait(30) == 2
    assert cause in broker.log.read_text() and text.strip() not in broker.log.read_text()


def test_blanks_around_a_token_are_no_part_of_it(lone_broker, token_file, wait_until):
    token_file.write_bytes(b"\xef\xbb\xbf\r\n0123456789abcdef \r\n\t\r\n")
    site = lone_broker("--http-token-file", token_file).site
    wait_until(site.is_ready)
    assert site.ask("/status", Authorization="Bearer 0123456789abcdef").status == 200


def test_topics_are_searched_sorted_and_paged(lone_broker, programs, wait_until):
    broker = lone_broker()
    for name, count in {"a/x": 2, "a/Y y&": 3, "b/x": 1, "c": 2}.items():
        programs.tanist("pub", name, *"m" * count, "-z", broker.location)

    def names(**query):
        found = wait_until(lambda: broker.site.json("/topics", **query))
        return [row["topic"] for row in found["topics"]]

    assert names() == ["a/Y y&", "a/x", "b/x", "c"]
    assert names(search="y Y&") == ["a/Y y&"]
    assert names(search="+/x", sort="-name") == ["b/x", "a/x"]
    assert [names(sort="-messages", offset=at, limit=2) for at in (0, 2, 2**64 - 1)] == [
        ["a/Y y&", "a/x"], ["c", "b/x"], []]
    assert wait_until(lambda: broker.site.json("/topic", name="a/Y y&"))["messages"] == 3
    assert not wait_until(lambda: broker.site.json("/topic", name="none"))["exists"]
    for path, cause in {"/topics?sort=colour": "sort: 'colour'", "/topics?limit=101": "limit",
                        "/topics?offset=-1": "offset", "/topics?search=%23/a": "search",
                        "/topic": "name", "/topic?name=%ff%": "name"}.items():
        refused = broker.site.ask(path)
        assert refused.status == 400 and refused.text.startswith(cause), refused.text


def test_the_view_of_a_topic_knows_that_age_does_not_trim_a_hold(rig):
    lone = rig()
    lone.tanist("topic", "set", "t", "--keep-for", "1s", "--keep-messages", 4)
    lone.leave_durable("d", "t", "--hold")
    lone.publish("t", "m", 1)

    def aged():
        view = lone.site.json("/topic", name="t")
        return view and [each for each in view["durables"] if each["lag_seconds"] > 1]

    assert lone.wait_until(aged)[0]["fill"] == 0.25

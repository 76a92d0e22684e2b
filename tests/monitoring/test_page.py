"""The live page, in headless Chromium."""

import re
import signal
import time
from datetime import datetime

import pytest
import tanist
from headless import chromium  # noqa: F401

# Notes every value that an expression has had, however briefly.
WATCH = """
window.seen = new Set();
const look = () => window.seen.add(%s);
new MutationObserver(look).observe(document.body,
    {subtree: true, childList: true, characterData: true, attributes: true});
look();
"""

# The lowest contrast of any text against what lies behind it, by WCAG 2.
LOWEST_CONTRAST = """
const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = (node) => getComputedStyle(node).backgroundColor === "rgba(0, 0, 0, 0)"
    ? behind(node.parentElement) : getComputedStyle(node).backgroundColor;
return Math.min(...[...document.querySelectorAll("body *")]
    .filter((node) => [...node.childNodes].some((child) => child.nodeValue?.trim()))
    .map((node) => light(getComputedStyle(node)[node.ownerSVGElement ? "fill" : "color"])
                   / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
"""


class Page:
    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script

    def texts(self, selector):
        """In one step, since the page redraws itself."""
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)",
            selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def click(self, text):
        self.driver.find_element("link text", text).click()

    def roles(self):
        texts = self.texts(".broker h2, .broker .badge")
        return {int(title.split()[1]): role for title, role in zip(texts[::2], texts[1::2])}

    def rows(self, panel):
        """The texts of a table's cells."""
        return self.run("return [...document.querySelectorAll(arguments[0] + ' tbody tr')]"
                        ".map((row) => [...row.cells].map((cell) => cell.textContent))", panel)

    def row(self, topic):
        """The cells after its name, or none."""
        return next((row[1:] for row in self.rows("#topics") if row[0] == topic), [])

    def health(self):
        """Its colour, and the codes of its warnings."""
        return tuple(self.run("return [health.className, "
                              "...[...warnings.children].map((item) => item.dataset.code)]"))

    def happened(self, words):
        """When the timeline says that it last did, and the whole entry; or None."""
        entries = self.run("return [...timeline.querySelectorAll('time')]"
                           ".map((time) => [time.dateTime, time.nextSibling.textContent])")
        return next(((datetime.fromisoformat(at).timestamp(), text)
                     for at, text in entries if words in text), None)

    def watch(self, expression):
        """Returns a function that gives the values which it has had since."""
        self.run(WATCH % expression)
        return lambda: set(self.run("return [...window.seen]"))


@pytest.fixture
def visit(browser, wait_until):
    """Opens a page, which must then have no error but failed requests."""

    def open_page(url, shows=".broker"):
        browser.get("about:blank")
        browser.get(url)
        page = Page(browser)
        wait_until(lambda: page.texts(shows))
        return page

    yield open_page
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser")
            if line["source"] != "network" and "CORS" not in line["message"]] == []


@pytest.fixture
def lone(lone_broker, programs, wait_until):
    """A cluster of one broker, with a `client`, and `start` for commands that go on."""
    broker = lone_broker()
    wait_until(broker.site.is_ready)
    broker.start = lambda command, *arguments: programs.start(
        "tanist", command, "-z", broker.location, *arguments)
    with tanist.Client(broker.location) as broker.client:
        yield broker


def publish(client, topic, count, payload="m"):
    with client.publisher(topic) as publisher:
        for _ in range(count):
            publisher.send(payload)


def leave_durable(client, topic, name):
    client.subscribe(topic, durable=name).close()


def test_it_shows_brokers_owners_rates_and_handovers_with_names_as_text(sites, leader, visit,
                                                                        publisher, wait_until):
    topic, markup = "<b>bold & <i>", "<img src=x id=intruder>"
    owner = publisher(topic, "primary", "--strength", 7)
    publisher(topic, markup)
    page = visit(sites[1].url)
    wait_until(lambda: page.roles() == {n: "leader" if n == leader else "follower" for n in sites})
    wait_until(lambda: (page.text("#headline"), page.health()) == ("All is well", ("good",)))
    assert page.text("#leadership").startswith(f"Broker {leader} leads epoch")
    assert "election" in page.find("#leadership abbr").get_attribute("title")
    assert f"version {tanist.__version__}" in page.text(".broker")
    assert wait_until(lambda: page.row(topic))[:2] == ["primary", markup]

    wait_until(lambda: owner.stdin.write(b"m\n") and page.texts("#legend b")[0] not in ("0", "–"))
    owner.kill()
    wait_until(lambda: page.row(topic)[:2] == [markup, "–"])
    wait_until(lambda: page.happened(f"{topic}: primary → {markup}the owner died"))
    page.click(topic)
    assert wait_until(lambda: page.rows("#publishers")) == [
        [markup, "owner", "0"], ["primary", "gone or silent", "7"]]
    assert page.texts("#intruder, img, i") == []

    loaded = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert {url.rsplit("/", 1)[0] for url in loaded} == {site.url for site in sites.values()}


def test_it_says_who_is_behind_and_how_soon_that_costs_data_the_worst_first(lone, visit,
                                                                            wait_until):
    for topic, limit in (("slow", 100_000), ("frozen", 5000), ("lossy", 1000)):
        lone.client.set_retention(topic, messages=limit)
    leave_durable(lone.client, "slow", "archive")
    leave_durable(lone.client, "lossy", "audit")
    frozen = lone.start("sub", "frozen", "--name", "ticker", "--json")
    wait_until(lambda: "subscribed" in frozen.log.read_text())
    frozen.send_signal(signal.SIGSTOP)
    for topic in ("slow", "frozen", "lossy"):
        publish(lone.client, topic, 4000)

    page = visit(lone.site.url)
    wait_until(lambda: [[row[0], row[2], *row[4:]] for row in page.rows("#readers")] == [
        ["auditdurable, not connected", "4,000", "100%", "has lost 3,000"],
        ["tickersubscriber on broker 1", "4,000", "80%", "not growing"],
        ["archivedurable, not connected", "4,000", "4%", "not growing"]])
    wait_until(lambda: page.health() == ("bad", "durable_lost", "subscriber_near_limit"))
    publish(lone.client, "slow", 4000)
    wait_until(lambda: re.fullmatch(r"archive.*8%loses data in \d+ (s|min)",
                                    "".join(page.rows("#readers")[1])))


def test_the_headline_tells_of_a_loss_on_a_follower(cluster, sites, leader, followers, programs,
                                                    visit, wait_until):
    programs.tanist("topic", "set", "small", "--keep-messages", 10)
    frozen = programs.start("tanist", "sub", "small", "--read-from", followers[0], "--json")
    wait_until(lambda: "subscribed" in frozen.log.read_text())
    frozen.send_signal(signal.SIGSTOP)
    with tanist.Client(cluster.zookeeper) as client:
        publish(client, "small", 100, "x" * 100_000)
    page = visit(sites[leader].url)
    wait_until(lambda: page.health() == ("bad", "subscriber_lost"))
    frozen.kill()
    wait_until(lambda: page.health() == ("good",))


def test_topics_are_searched_and_sorted_and_each_has_a_url(lone, visit, wait_until):
    for number in range(300):
        lone.client.set_retention(f"t/{number}", messages=10)
    publish(lone.client, "t/287", 25)
    leave_durable(lone.client, "t/#", "archive")
    for name, strength in (("first", 2), ("second", 1)):
        lone.start("pub", "t/287", "--name", name, "--strength", strength)
    lone.start("sub", "t/+", "--name", "screen")

    def names():
        return [row[0] for row in page.rows("#topics")]

    page = visit(lone.site.url)
    wait_until(lambda: page.text("#topics nav .quiet") == "1 to 25 of 300")
    page.click("Next")
    wait_until(lambda: names() == sorted(f"t/{number}" for number in range(300))[25:50])
    page.click("Messages kept")
    wait_until(lambda: names()[0] == "t/287")
    assert page.row("t/287")[3] == "10", "what is kept, and not the next offset"
    page.find("#search").send_keys("87")
    wait_until(lambda: names() == ["t/287", "t/187", "t/87"])

    page.click("t/287")
    page = visit(page.driver.current_url, shows="#facts")
    wait_until(lambda: [row[:2] for row in page.rows("#publishers")]
               == [["first", "owner"], ["second", "standby"]])
    wait_until(lambda: sorted(row[0] for row in page.rows("#topic-readers"))
               == ["archivedurable, not connected", "screensubscriber on broker 1"])
    facts = dict(zip(page.texts("#facts dt"), page.texts("#facts dd")))
    assert facts["Messages kept"] == "10offsets 15 to 24"
    assert facts["Size"] == f"{lone.site.json('/topic', name='t/287')['bytes']} B"
    assert re.fullmatch(r"[\d.]+ m?sto .*\d\d:\d\d:\d\d", facts["Reaches back"])
    assert page.rows("#limits")[:2] == [["Messages", "10", "this topic"],
                                        ["Size", "1 GiB", "the default"]]


@pytest.mark.parametrize("fault, host", [("kill", "127.0.0.1"), ("pause", "localhost")])
def test_it_goes_on_without_its_own_broker_and_warns(cluster, sites, leader, followers, visit,
                                                     programs, topic, wait_until, fault, host):
    page = visit(f"http://{host}:{sites[leader].port}")
    green_brokers = page.watch("document.querySelectorAll('.broker.good').length")
    cluster.run(fault, leader)
    programs.tanist("pub", topic, "a", "b", "c")
    status = sites[followers[0]].status()
    news = f"Broker {status['leader']} leads epoch {status['epoch']}"
    wait_until(lambda: page.text("#leadership") == news and page.roles()[leader] == "down")
    wait_until(lambda: page.health() == ("warn", "broker_down"))
    assert page.text("#headline") == f"Broker {leader} is down"
    assert page.text(".risk") == "One more failure can stop the cluster."
    wait_until(lambda: page.texts(".broker a") == [f"Broker {id}" for id in followers])
    wait_until(lambda: page.row(topic)[3:4] == ["3"])
    assert page.happened(news) and page.happened(f"Broker {leader} no longer leads")
    wait_until(lambda: f"Broker {leader} served this page and is silent" in page.text("#source"))

    cluster.heal()
    wait_until(lambda: sorted(page.roles().values()) == ["follower", "follower", "leader"])
    assert max(green_brokers()) == 1


def test_outages_have_a_cause_a_remedy_and_their_true_times(cluster, sites, leader, followers,
                                                            visit, wait_until):
    page = visit(sites[leader].url)
    began = time.time()
    for follower in followers:
        cluster.run("kill", follower)
    wait_until(lambda: page.health() == ("bad", "no_majority"))
    seen = time.time()
    assert page.text("#headline").startswith("Brokers {} and {} are down".format(*followers))
    assert page.text(".remedy").startswith("Start them again")
    wait_until(lambda: "so far" in (page.happened("Outage") or "  ")[1])
    cluster.heal()
    wait_until(lambda: page.health() == ("good",))

    zookeeper_began = time.time()
    cluster.run("kill", "zookeeper")
    wait_until(lambda: page.text("#headline") == "ZooKeeper is out of reach")
    zookeeper_seen = time.time()
    assert page.health() == ("warn", "no_zookeeper")
    assert "no leader can be elected" in page.text(".risk")
    cluster.heal()
    wait_until(lambda: page.health() == ("good",))

    page = visit(sites[followers[0]].url)  # Which was down itself, and saw no outage.
    at, text = wait_until(lambda: page.happened("Outage"))
    assert began <= at <= seen and re.search(r"for [\d.]+ m?s$", text)
    at, _ = wait_until(lambda: page.happened("Brokers 1, 2 and 3 lost ZooKeeper"))
    assert zookeeper_began <= at <= zookeeper_seen

    cluster.run("kill", followers[0])  # It forgets what it saw.
    cluster.heal()
    page = visit(sites[leader].url)
    wait_until(lambda: page.happened("Brokers {} and {}, and perhaps others since restarted,"
                                     .format(*sorted([leader, followers[1]]))))
    assert page.texts("#timeline li")[-1].startswith("The brokers remember nothing before ")


@pytest.mark.parametrize("second_saw, shown", [
    ([("broker_down", 1)], [["broker_down", 1]]),
    ([("broker_down", 1), ("no_leader", None)],
     [["no_leader", None], ["broker_down", 2], ["broker_down", 1]])])
def test_a_broker_that_was_cut_off_makes_no_outage_unless_the_others_had_one(sites, visit,
                                                                             second_saw, shown):
    statuses = [
        {"id": id, "started_ms": 0, "time_ms": 9000, "incidents": [
            {"incident": kind, "broker": broker, "time_ms": id, "duration_ms": 5000, "over": True}
            for kind, broker in saw]}
        for id, saw in ((1, [("no_leader", None), ("broker_down", 2)]), (2, second_saw))]
    assert visit(sites[1].url).run("""
        const { record, allEpisodes } = await import("/history.js?fresh");
        arguments[0].forEach(record);
        return allEpisodes().map(({ incident, broker }) => [incident, broker]);
        """, statuses) == shown


def test_restarts_and_slow_answers_raise_no_false_alarm(trio, browser, visit, wait_until):
    trio.start_all()
    first = trio.leader()
    page = visit(trio.sites[1].url)
    wait_until(lambda: page.text(".broker").count("on disk") == 3)
    assert page.texts("#timeline .good div") == page.texts("#timeline div") == [
        f"Broker {first} leads epoch {trio.sites[1].status()['epoch']}"], "and that is no fault"
    wait_until(lambda: page.health() == ("good",))
    headlines = page.watch("headline.textContent")

    browser.set_network_conditions(latency=1400, throughput=-1)
    try:
        wait_until(lambda: page.run(
            "return performance.getEntriesByType('resource')"
            ".filter((one) => one.name.includes('status') && one.duration >= 1400).length") >= 9)
    finally:
        browser.delete_network_conditions()
    assert headlines() == {"All is well"}

    trio.kill(1)  # The others now start without hearing where its page was.
    for id in (2, 3):
        trio.kill(id)
        wait_until(lambda: "on disk" not in page.texts(".broker")[id - 1])
        trio.start(id)
        wait_until(lambda: "on disk" in page.texts(".broker")[id - 1])
    wait_until(lambda: page.text("#headline") == "Broker 1 is down")
    assert "No broker answers" not in headlines()


def test_focus_and_selection_outlast_refreshes_and_the_chart_invents_nothing(lone, visit,
                                                                             wait_until):
    publish(lone.client, "b", 5000)
    publish(lone.client, "a", 1)
    page = visit(lone.site.url + "#sort=-messages", shows="#topics td")
    wait_until(lambda: page.texts("#legend b")[0] != "–")
    heights = re.findall(r" ([\d.]+)", page.find("#chart path.good").get_attribute("d"))
    assert {float(one) for one in heights} == {float(page.find("#chart line").get_attribute("y1"))}

    page.run("""const row = document.querySelector("#topics tr[data-key=a]");
                row.querySelector("a").focus();
                getSelection().selectAllChildren(row.cells[4]);""")
    publish(lone.client, "a", 6000)
    wait_until(lambda: [row[0] for row in page.rows("#topics")] == ["a", "b"])
    assert page.run("return document.activeElement.textContent") == "a"
    assert page.run("return getSelection().toString()") == "1"
    page.run("getSelection().removeAllRanges()")
    wait_until(lambda: page.row("a")[3] == "6,001")


def test_groups_relays_and_gateways_are_shown_and_all_can_be_read_on_a_phone(cluster, lone, browser,
                                                                             visit, wait_until):
    topic = "orders/" + "long" * 20
    publish(lone.client, topic, 2)
    lone.start("work", topic, "--group", "pack", "--from", "oldest", "--attempts", 1, "--", "false")
    lone.start("pub", "camera", "--relay")
    gateway = lone.start("mqtt", "--name", "edge", "--json",
                         "--listen", f"127.0.0.1:{cluster.spare_ports[-1]}")
    page = visit(lone.site.url)
    wait_until(lambda: [row[6] for row in page.rows("#groups")] == ["2"])
    wait_until(lambda: page.row("camerarelayed") and page.text("#gateways") == "edgeconnected")
    gateway.kill()
    wait_until(lambda: page.text("#gateways") == "edgegone")
    assert page.health() == ("warn", "dead_letters", "gateway_gone")
    assert "$mqtt" not in page.text("#readers"), "the gateways' own hold is no laggard"
    assert page.run("return [...document.querySelectorAll('#topics .chip')]"
                    ".every((chip) => chip.offsetHeight < 30)"), "a topic wraps before an owner"

    def check_readable():
        for width, scheme in ((390, "dark"), (320, "light")):
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                "width": width, "height": 700, "deviceScaleFactor": 1, "mobile": False})
            browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
                "features": [{"name": "prefers-color-scheme", "value": scheme}]})
            assert page.run("return document.documentElement.scrollWidth") <= width
            assert page.run("return [...document.querySelectorAll('td')].filter((cell) =>"
                            "cell.offsetParent && (cell.clientWidth < 90 ||"
                            "cell.scrollWidth > cell.clientWidth)).length") == 0
            assert page.run(LOWEST_CONTRAST) >= 4.5

    try:
        check_readable()
        page.find("#groups a.warn").click()
        wait_until(lambda: page.text("#topic-name") == "dead/pack" and page.rows("#limits"))
        check_readable()
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    page.find("#back").click()
    lone.kill()
    wait_until(lambda: page.text("#gateways") == "edgeunknown")


def test_it_does_not_go_by_the_browsers_clock(cluster, sites, leader, followers, visit, wait_until):
    page = visit(sites[leader].url)
    wait_until(lambda: page.roles().get(followers[0]) == "follower")
    page.driver.execute_script("Date.now = () => 0")
    cluster.run("pause", followers[0])
    wait_until(lambda: "Silent for" in page.text(".broker"))


def test_it_shows_the_level_a_learners_progress_and_brokers_that_go(trio, cluster, programs, visit,
                                                                    tmp_path, wait_until):
    trio.start_all("--disk-budget", "64MiB")
    with tanist.Client(trio.location) as client:
        publish(client, "history", 240, "x" * 100_000)
    home = trio.leader()
    page = visit(trio.sites[home].url)
    wait_until(lambda: page.text("#level") == "Level 2")
    learner = ["tanistd", "--id", 4, "--join", "-z", trio.location, "--data-dir", tmp_path / "new",
               "--listen", f"127.0.0.1:{trio.spare_port}",
               "--http", f"127.0.0.1:{cluster.spare_ports[14]}"]
    slow = programs.start(*learner, "--copy-rate", "1MiB")
    adding = programs.start("tanist", "brokers", "add", 4, "-z", trio.location)
    wait_until(lambda: re.match(r"[1-9]\d?% .* of 2\d.* MiB copied", page.text(".copying")))
    assert page.roles()[4] == "learner" and "learner_copying" in page.health()
    slow.kill()
    slow.wait()
    programs.start(*learner)
    assert adding.wait(30) == 0

    leaving = home % 3 + 1
    programs.tanist("brokers", "remove", leaving, "-z", trio.location)
    wait_until(lambda: page.roles().keys() == {1, 2, 3, 4} - {leaving})
    wait_until(lambda: page.roles()[4] in ("follower", "leader"))


def test_it_asks_for_the_token_and_reads_every_broker_with_it(trio, token_file, visit, wait_until):
    trio.start_all("--http-token-file", token_file)
    page = visit(trio.sites[1].url, shows="#login:not([hidden])")
    page.find("#token").send_keys("wrong\n")
    wait_until(lambda: page.text("#headline") == "That is not this broker's token")
    page.find("#token").send_keys(token_file.read_text())
    wait_until(lambda: page.text(".broker").count("on disk") == 3)
    assert not page.find("#login").is_displayed()


def test_it_asks_for_a_token_that_is_needed_only_later(trio, token_file, visit, wait_until):
    trio.start_all()
    page = visit(trio.sites[1].url)
    wait_until(lambda: page.health() == ("good",))
    for id in (1, 2, 3):
        trio.kill(id)
    trio.start_all("--http-token-file", token_file)
    wait_until(lambda: page.text("#headline") == "The brokers need a token")
    page.find("#token").send_keys(token_file.read_text())
    wait_until(lambda: page.health() == ("good",))


def test_it_says_when_nobody_answers(lone_broker, visit, wait_until):
    broker = lone_broker(voters="1,2,3")
    wait_until(lambda: broker.site.probe("/healthz")[0])
    page = visit(broker.site.url)
    wait_until(lambda: "waiting for 2,3" in page.text("#headline"))
    broker.kill()
    wait_until(lambda: page.text("#headline") == "No broker answers")

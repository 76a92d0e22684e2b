"""The live page, in headless Chromium."""

import os
import shutil

import pytest
from optional import require
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1280,800",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def texts(self, selector):
        """In one step, since the page redraws itself."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)",
            selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def roles(self):
        texts = self.texts(".broker h2, .broker .badge")
        return {int(title.split()[1]): role for title, role in zip(texts[::2], texts[1::2])}

    def row(self, topic):
        """The texts of the topic's cells, or None."""
        cells = self.texts("#topics td")
        return cells[cells.index(topic):][:5] if topic in cells else None


@pytest.fixture(scope="module")
def browser():
    require("chromium", "chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def visit(browser, wait_until):
    """Opens a page, which must then have no error but failed requests to brokers that are down."""

    def open_page(url):
        browser.get(url)
        page = Page(browser)
        wait_until(page.roles)
        return page

    yield open_page
    browser.get("about:blank")
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []


def test_it_shows_brokers_owners_rates_and_handovers_with_names_as_text(sites, leader, visit,
                                                                        publisher, wait_until):
    topic, markup = "<b>bold & <i>", "<img src=x id=intruder>"
    owner = publisher(topic, "primary", "--strength", 7)
    publisher(topic, markup)
    page = visit(sites[1].url)
    wait_until(lambda: page.roles() == {n: "leader" if n == leader else "follower" for n in sites})
    assert page.text("#headline").startswith(f"Broker {leader} leads epoch")
    assert wait_until(lambda: page.row(topic))[1:3] == ["primary7", markup + "0"]

    wait_until(lambda: owner.stdin.write(b"m\n") and page.texts("#legend b")[0] not in ("0", "–"))
    owner.kill()
    wait_until(lambda: page.row(topic)[1:3] == [markup + "0", "primary7"])
    wait_until(lambda: f"{topic}: primary → {markup}the owner died" in page.text("#timeline"))
    assert page.texts("#intruder, img, i") == []

    loaded = page.driver.execute_script(
        "return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert {url.rsplit("/", 1)[0] for url in loaded} == {site.url for site in sites.values()}


@pytest.mark.parametrize("fault, host", [("kill", "127.0.0.1"), ("pause", "localhost")])
def test_it_goes_on_without_its_own_broker(cluster, sites, leader, followers, visit, programs,
                                           topic, wait_until, fault, host):
    page = visit(f"http://{host}:{sites[leader].port}")
    cluster.run(fault, leader)
    programs.tanist("pub", topic, "a", "b", "c")
    status = sites[followers[0]].status()
    news = f"Broker {status['leader']} leads epoch {status['epoch']}"
    wait_until(lambda: page.text("#headline") == news and page.roles()[leader] == "down")
    wait_until(lambda: (page.row(topic) or [None])[-1] == "3")
    assert news in page.text("#timeline")
    assert f"Broker {leader} no longer leads" in page.text("#timeline")
    assert f"Broker {leader} served this page and is silent" in page.text("#source")

    cluster.heal()
    wait_until(lambda: sorted(page.roles().values()) == ["follower", "follower", "leader"])


def test_it_does_not_go_by_the_browsers_clock(cluster, sites, leader, followers, visit, wait_until):
    page = visit(sites[leader].url)
    wait_until(lambda: page.roles().get(followers[0]) == "follower")
    page.driver.execute_script("Date.now = () => 0")
    cluster.run("pause", followers[0])
    wait_until(lambda: "Silent for" in page.text(".broker"))


def test_it_shows_the_level_and_brokers_that_come_and_go(trio, cluster, programs, visit, tmp_path,
                                                         wait_until):
    trio.start_all()
    home = trio.leader()
    page = visit(trio.sites[home].url)
    wait_until(lambda: page.text("#level") == "Level 2")
    programs.start("tanistd", "--id", 4, "--join", "-z", trio.location, "--data-dir",
                   tmp_path / "new", "--listen", f"127.0.0.1:{trio.spare_port}",
                   "--http", f"127.0.0.1:{cluster.spare_ports[14]}")
    programs.tanist("brokers", "add", 4, "--learner", "-z", trio.location)
    wait_until(lambda: page.roles().get(4) == "learner" and "on disk" in page.texts(".broker")[-1])

    leaving = home % 3 + 1
    programs.tanist("brokers", "add", 4, "-z", trio.location)
    programs.tanist("brokers", "remove", leaving, "-z", trio.location)
    wait_until(lambda: page.roles().keys() == {1, 2, 3, 4} - {leaving})
    wait_until(lambda: page.roles()[4] in ("follower", "leader"))


def test_it_says_when_nobody_answers(lone_broker, visit, wait_until):
    broker = lone_broker(voters="1,2,3")
    wait_until(lambda: broker.site.probe("/healthz")[0])
    page = visit(broker.site.url)
    wait_until(lambda: "waiting for 2,3" in page.text("#headline"))
    broker.kill()
    wait_until(lambda: page.text("#headline") == "No broker answers")


def test_it_says_when_the_topics_are_cut(lone_broker, programs, visit, wait_until):
    broker = lone_broker()
    for number in range(103):
        programs.tanist("topic", "set", f"t/{number}", "--keep-messages", 1, "-z", broker.location)
    page = visit(broker.site.url)
    wait_until(lambda: page.text("#topics-note").startswith("Showing 100 of 103"))
    assert len(page.texts("#topics tr")) == 100

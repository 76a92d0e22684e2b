"""`mininet/run`, as a user runs it. Needs root."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from optional import require

require("mn", "nft", "wirefilter")  # Otherwise mininet/run would install them.

from lab import options, plots, results  # noqa: E402
from lab.topology import BUILT_IN  # noqa: E402

MININET = Path(__file__).resolve().parents[2] / "mininet"


@pytest.fixture
def scratch(tmp_path):
    """The laboratory's temporary folders go here, and it must leave nothing behind."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield folder
    assert not os.listdir(folder)
    listing = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    assert str(folder) not in listing


def lab(scratch, *arguments, **environment):
    return subprocess.Popen([MININET / "run", *arguments], text=True, cwd=MININET.parent,
                            env=os.environ | {"TMPDIR": str(scratch)} | environment,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_failover_on_a_users_topology_keeps_every_promise(tmp_path, scratch):
    name = "=<b>$x$"
    described = json.loads((MININET / "topologies/factory.json").read_text()) | {"name": name}
    (tmp_path / "t.json").write_text(json.dumps(described))
    out = tmp_path / "out"
    run = lab(scratch, "failover", "--quick", "--topology", tmp_path / "t.json", "--out", out)
    errors = run.communicate()[1]
    assert run.returncode == 0, errors

    summary = rows(out / "summary.csv")
    assert [row["case"] for row in summary] == ["leader killed", "leader frozen", "leader cut off"]
    for row in summary:
        assert (row["topology"], row["lost"], row["duplicated"]) == ("'" + name, "0", "0")
        assert int(row["elections"]) >= 1 and int(row["received"]) == int(row["committed"]) > 0
        assert 0 < float(row["back_ms"]) <= float(row["fresh_ms"])
    assert len(rows(out / "messages.csv")) == sum(int(row["received"]) for row in summary)
    assert {"fault", "election", "repair"} <= {row["event"] for row in rows(out / "events.csv")}
    assert (out / "failover-timeline.png").read_bytes().startswith(b"\x89PNG")
    report = (out / "report.html").read_text()
    assert "=&lt;b&gt;$x$" in report and name not in report


def quick_run(experiment, out, scratch):
    """Its summary, by case."""
    run = lab(scratch, experiment, "--quick", "--out", out)
    errors = run.communicate()[1]
    assert run.returncode == 0, errors
    return {row["case"]: row for row in rows(out / "summary.csv")}


def test_more_brokers_deliver_more_through_limited_links(tmp_path, scratch):
    summary = quick_run("fanout", tmp_path / "out", scratch)
    assert {case: sorted(map(int, row["placement"].split())) for case, row in summary.items()} == {
        "leader of 3 brokers": [0, 0, 15], "any of 3 brokers": [5] * 3, "any of 5 brokers": [3] * 5}
    from_leader, *from_any = (float(row["deliveries_per_s"]) for row in summary.values())
    assert from_leader * 10_000 * 8 < 20e6 < min(from_any) * 10_000 * 8
    assert (tmp_path / "out/fanout-totals.png").read_bytes().startswith(b"\x89PNG")


def test_one_feed_arrives_whole_in_each_of_three_ways(tmp_path, scratch):
    summary = quick_run("guarantees", tmp_path / "out", scratch)
    assert list(summary) == [f"{pace}, {way}" for way in ("direct", "relayed", "stored")
                             for pace in ("paced", "flood")]
    for case, row in summary.items():
        assert int(row["received"]) == int(row["sent"]) > 0
        assert row["committed"] == (row["sent"] if case.endswith("stored") else "0")
    assert (tmp_path / "out/guarantees-costs.png").read_bytes().startswith(b"\x89PNG")


def test_a_link_that_silently_lacks_its_loss_fails_the_run(tmp_path, scratch):
    for tool in ("nft", "tc"):
        (tmp_path / tool).symlink_to("/bin/true")
    run = lab(scratch, "lossy", "--loss", "5", "--out", tmp_path / "out",
              PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert "should lose 5% of its packets, and loses 0.00%" in run.communicate()[1]
    assert run.returncode == 1


def test_an_interrupt_keeps_what_was_measured(tmp_path, scratch):
    run = lab(scratch, "takeover", "--out", tmp_path / "out")
    next(line for line in run.stderr if "owner closes:" in line)
    run.send_signal(signal.SIGINT)
    assert "interrupted" in run.communicate()[1]
    assert run.returncode == 130
    assert rows(tmp_path / "out/summary.csv")[0]["case"] == "owner closes"


def test_the_shell_has_a_cluster_that_survives_its_hints(scratch):
    output = "".join(lab(scratch, "shell").communicate(
        "pub1 tanist pub sports Raptors\nkill leader\nsub1 tanist history sports\nexit\n"))
    assert "Raptors" in output


@pytest.mark.parametrize("experiment", options.EXPERIMENTS)
def test_a_lone_run_that_delivered_nothing_can_be_plotted(experiment):
    run = results.Run(experiment, "topology star", BUILT_IN["star"], 100, 1, 0, {"pub1": []},
                      {"sub1": []}, [])
    assert all(plot.png.startswith(b"\x89PNG") for plot in plots.draw([run]))

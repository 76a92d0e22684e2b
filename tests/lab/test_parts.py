"""The parts of the laboratory that need neither root nor Mininet."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

from lab import UsageError, links, options, results, topology_file
from lab.audit import Audit, Delivery, Receipt, audit
from lab.link_check import Measurement
from lab.topology import BUILT_IN, Shape

MININET = Path(__file__).resolve().parents[2] / "mininet"
FACTORY = MININET / "topologies/factory.json"


def got(*numbers, offsets=None):
    return [Delivery(offset, "p", number, 100, 1000 * number, 1000 * number + 500)
            for offset, number in zip(offsets or range(len(numbers)), numbers)]


def committed(count):
    return {"p": [Receipt("committed", offset) for offset in range(count)]}


@pytest.mark.parametrize("receipts, deliveries, expected", [
    (committed(3), [got(0, 1, 2)], Audit()),
    (committed(3), [got(0, 1)], Audit(lost=1)),
    (committed(3), [got(0, 2, offsets=[0, 2])], Audit(lost=1, reordered=1)),
    (committed(2), [got(0, 1, 1)], Audit(duplicated=1)),
    ({"p": []}, [got(1, 0)], Audit(reordered=1)),
    ({"p": []}, [got(0, 1), got(0)], Audit(lost=1)),
    ({"p": [Receipt("standby")]}, [got(0)], Audit(leaked=1)),
    ({"p": [Receipt("unknown")]}, [got(0)], Audit()),
])
def test_the_audit_finds_each_kind_of_broken_promise(receipts, deliveries, expected):
    assert audit(receipts, {f"sub{n}": one for n, one in enumerate(deliveries)}) == expected


def test_a_summary_has_the_right_figures_and_says_what_is_lost():
    run = results.Run("failover", "case", BUILT_IN["star"], 100, 1, 0, committed(4),
                      {"sub1": got(0, 1, 3, offsets=[0, 1, 3])}, [])
    wanted = {"sent": 4, "received": 3, "lost": 1, "p50_ms": 0.5, "max_gap_ms": 2}
    assert {key: run.summary()[key] for key in wanted} == wanted
    assert "1 message(s) lost" in run.complaints()


@pytest.mark.parametrize("events, election, problems", [
    ([], True, ["the fault caused no election"]),
    (["election"], False, ["1 needless election(s)"]),
    (["election", "takeover"], True, ["1 needless takeover(s)"]),
    (["election"], True, []),
])
def test_a_fault_must_have_its_effect_and_no_other(events, election, problems):
    run = results.Run("failover", "case", BUILT_IN["star"], 100, 1, 0, {}, {},
                      [results.Event(0, kind, "") for kind in events])
    assert run.expecting(election=election, takeover=False).complaints() == problems


@pytest.mark.parametrize("topology, round_trips", [("star", None), ("wan", 2)])
def test_the_clients_are_back_when_the_last_subscriber_is(topology, round_trips):
    def arrivals(*times_ms):
        return [Delivery(number, "p", number, 100, 1000 * sent, 1000 * received)
                for number, (sent, received) in enumerate(times_ms)]

    run = results.Run("failover", "case", BUILT_IN[topology], 100, 1, 0, {},
                      {"sub1": arrivals((0, 90), (50, 180), (110, 400)),
                       "sub2": arrivals((0, 90), (50, 260), (110, 300))},
                      [results.Event(100_000, "election", "")])
    wanted = {"back_ms": 160, "fresh_ms": 300, "back_round_trips": round_trips}
    assert {key: run.summary()[key] for key in wanted} == wanted


def test_a_case_has_the_medians_of_its_runs():
    runs = [results.Run("takeover", case, BUILT_IN["star"], 100, 1, 0, {}, {"s": got(0, gap)}, [])
            for case, gap in [("a", 9), ("b", 5), ("a", 1), ("a", 2)]]
    assert [(row["case"], row["runs"], row["max_gap_ms"], row["back_ms"])
            for row in results.median_rows(runs)] == [("a", 3, 2, None), ("b", 1, 5, None)]


def test_only_the_brokers_links_are_limited_and_delays_stay():
    wan = BUILT_IN["wan"].limited_at("broker", 5).with_hosts(broker=5)
    limits = {link.start: wan.shape_of(link).bandwidth_mbit for link in wan.links()}
    assert limits == dict.fromkeys(limits, 0) | dict.fromkeys(wan.hosts("broker"), 5)
    assert wan.round_trip_ms() == 80


def test_users_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    results.write_csv(tmp_path / "t.csv", [{"a": '=HYPERLINK("x","y")', "b": "-x", "c": -1.5}])
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file))[1] == ["'=HYPERLINK(\"x\",\"y\")", "'-x", "-1.5"]


@pytest.mark.parametrize("asked, answers, round_trip_ms, complaint", [
    (Shape(delay_ms=20), 2000, 40.3, None),
    (Shape(delay_ms=20), 2000, 0.02, "should have a delay of 20 ms, and has 0.01 ms"),
    (Shape(delay_ms=20), 2000, 80, "and has 40.00 ms"),
    (Shape(loss_percent=1), 1955, 0.02, None),
    (Shape(loss_percent=1), 2000, 0.02, "should lose 1% of its packets, and loses 0.00%"),
    (Shape(), 1805, 0.02, "and loses 5.00%"),
])
def test_a_link_that_is_not_as_asked_is_noticed(asked, answers, round_trip_ms, complaint):
    found = Measurement("a-b", asked, 2000, answers, round_trip_ms).complaint()
    assert complaint in found if complaint else found is None


def test_with_netem_one_qdisc_does_all():
    assert links.qdisc(Shape(10, 20, 1), netem=True) == (
        "netem limit 82 delay 20.000000ms loss 1.000000% rate 10.000000mbit")


def test_a_topology_reads_the_same_however_it_was_saved(tmp_path):
    clean = topology_file.load(FACTORY)
    assert clean.shape_of(clean.trunks[0]) == Shape(50, 5, 0)
    assert [clean.switch_of(host) for host in ("broker1", "broker3", "sub1")] == ["s1", "s2", "s2"]
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "t.json").write_text(FACTORY.read_text() + "\n\n", encoding, newline="\r\n")
        assert topology_file.load(tmp_path / "t.json") == clean


@pytest.mark.parametrize("changes, complaint", [
    ({"brokres": []}, 'brokres: is not a field; did you mean "brokers"?'),
    ({"brokers": ["floor"] * 2}, "brokers: must have 1, 3 or 5 items, not 2"),
    ({"subscribers": ["ofice"]}, 'subscribers[0]: there is no switch "ofice"; did you mean'),
    ({"publishers": [{"delay_ms": 1}]}, "publishers[0].switch: is missing"),
    ({"defaults": {"delay_ms": "5ms"}}, "defaults.delay_ms: must be a number from 0 to 500"),
    ({"defaults": {"loss_percent": True}}, "defaults.loss_percent: must be a number"),
    ({"links": []}, 'links: none leads from the first switch to "office"'),
    ({"links": [{"between": ["floor", "office"]}] * 2}, "links[1].between: closes a loop"),
    ({"name": "a\nb"}, "name: must be text"),
])
def test_a_mistake_in_a_topology_names_its_field(tmp_path, changes, complaint):
    (tmp_path / "t.json").write_text(json.dumps(json.loads(FACTORY.read_text()) | changes))
    with pytest.raises(UsageError) as raised:
        topology_file.load(tmp_path / "t.json")
    assert complaint in str(raised.value)


def test_options_shape_the_long_links_of_a_wan_and_spread_its_clients():
    wan = options.parse("latency --topology wan --delay 40ms --publishers 4".split()).layout()
    assert {link.start for link in wan.links() if wan.shape_of(link).delay_ms == 40} == {
        "s1", "s2", "s3"}
    assert [wan.switch_of(host) for host in wan.hosts("pub")] == ["s1", "s2", "s3", "s1"]


def test_without_root_it_says_so(tmp_path):
    become = "import os; os.geteuid = lambda: 1000; import lab.__main__"
    done = subprocess.run(["/usr/bin/python3", "-B", "-c", become, "latency"], cwd=tmp_path,
                          capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "mininet/run: Mininet needs root: run this with "
                                                 "sudo\n")
    assert not os.listdir(tmp_path)

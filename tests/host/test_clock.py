"""The wall clock steps under ZooKeeper, the brokers and the clients. This machine's does not."""

import os
import signal
import struct

import pytest

from machine import PATIENCE_S, events, new_machine

DAY_S = 86_400
either_way = pytest.mark.parametrize("seconds", [DAY_S, -DAY_S], ids=["forward", "back"])


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """All that it starts has a clock which `step` moves."""
    with new_machine(tmp_path, monkeypatch) as new, (tmp_path / "step").open("wb") as file:
        new.step = lambda seconds: os.pwrite(file.fileno(), struct.pack("<q", seconds), 0)
        new.step(0)
        monkeypatch.setenv("TANIST_CLOCK_STEP", file.name)
        monkeypatch.setenv("LD_PRELOAD",
                           str(new.cluster.bin.parent / "tests/host/libstepped_clock.so"))
        monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
        yield new


def start_bench(machine, wait_until, *flags):
    """Returns once its messages flow."""
    machine.up("--brokers", 1)
    bench = machine.start("tanist", "bench", "--json", *flags)
    wait_until(lambda: '"bench/' in machine.run("tanist", "topics", "--json").out.read_text())
    wait_until(lambda: '"end":0' not in machine.run("tanist", "topics", "--json").out.read_text())
    return bench


@either_way
def test_a_step_costs_no_claim_and_no_message_and_timeouts_still_run(machine, wait_until, seconds):
    machine.up()
    reader = machine.start("tanist", "sub", "t", "--from", "oldest", "--json", "--timestamps")
    owner = machine.start("tanist", "pub", "t", "--name", "owner", "--lease", "30s", "--json")
    owner.stdin.write(b"before\n")
    wait_until(lambda: events(reader, "message"))
    standby = machine.start("tanist", "pub", "t", "--name", "standby", "--json")
    wait_until(lambda: events(standby, "role"))

    machine.step(seconds)
    owner.stdin.write(b"after\n")
    wait_until(lambda: len(events(reader, "message")) == 2)
    machine.cluster.run("pause", "leader")  # Only a timeout gives it away.
    owner.stdin.write(b"failover\n")
    wait_until(lambda: len(events(reader, "message")) == 3)

    before, after, _ = messages = events(reader, "message")
    assert [message["payload"] for message in messages] == ["before", "after", "failover"]
    assert abs((after["sent_us"] - before["sent_us"]) / 1e6 - seconds) < DAY_S / 2
    assert [role["role"] for role in events(owner, "role")] == ["owner"]
    assert [role["role"] for role in events(standby, "role")] == ["standby"]


@either_way
def test_a_bench_at_a_fixed_rate_keeps_its_pace_and_its_latencies(machine, wait_until, seconds):
    bench = start_bench(machine, wait_until, "--rate", 1000, "--messages", 2000)
    machine.step(seconds)
    assert bench.wait(PATIENCE_S) == 0
    (summary,) = events(bench)
    assert 1.99 < summary["seconds"] < DAY_S / 2
    assert 0 < summary["p50_us"] <= summary["max_us"] < DAY_S / 2 * 1e6


def test_a_bench_at_full_speed_says_that_its_latencies_are_wrong(machine, wait_until):
    bench = start_bench(machine, wait_until, "--messages", 100_000_000, "--size", 1)
    machine.step(DAY_S)
    bench.send_signal(signal.SIGINT)
    assert bench.wait(PATIENCE_S) == 0
    assert "the clock was stepped" in bench.err.read_text()

"""`tanistd declare-survivor` takes a cluster back in time, under subscribers that go on running."""

import shutil
import signal

import pytest
from rig import own_cluster

KEPT = ["a", "b", "c"]
UNDONE = [f"undone {number}" for number in range(5)]
FRESH = [f"fresh {number}" for number in range(7)]
REWIND = {"event": "rewind", "topic": "t", "from": 8, "to": 3}


@pytest.fixture
def rig(tmp_path, wait_until):
    with own_cluster(tmp_path, wait_until) as made:
        yield made


def lose_all_but(rig, survivor, readers):
    """The survivor has only `KEPT`, and the readers have had `UNDONE` too."""
    rig.tanist("pub", "t", *KEPT)
    rig.await_level_logs()
    rig.run("kill", survivor)
    rig.tanist("pub", "t", *UNDONE)
    rig.wait_until(lambda: all(UNDONE[-1] in reader.stdout.read_text() for reader in readers))
    for lost in {1, 2, 3} - {survivor}:
        rig.run("kill", lost)
        shutil.move(rig.data_dir(lost), rig.scratch / f"lost-{lost}")


@pytest.mark.parametrize("has_regrown", [False, True])
@pytest.mark.parametrize("kind", ["voter", "alone", "learner"])
def test_running_subscribers_are_rewound_and_miss_nothing(rig, wait_until, kind, has_regrown):
    rig.up()
    survivor = int(rig.run("add", "--learner")) if kind == "learner" else 3
    readers = [rig.subscriber("t"), rig.subscriber("t", "--durable", "d"), rig.subscriber("#")]
    lose_all_but(rig, survivor, readers)
    for reader in readers if has_regrown else []:
        reader.process.send_signal(signal.SIGSTOP)

    rig.finish("tanistd", "declare-survivor", rig.data_dir(survivor),
               *(["--alone"] if kind == "alone" else []))
    rig.up()
    assert rig.voters() == ([1, 2, 3] if kind == "voter" else [survivor])
    if not has_regrown:
        wait_until(lambda: all(reader.events("rewind") for reader in readers))
    rig.tanist("pub", "t", *FRESH)
    for reader in readers:
        reader.process.send_signal(signal.SIGCONT)
        wait_until(lambda: FRESH[-1] in reader.payloads())
        assert [event.get("payload", event) for event in reader.events("message", "rewind", "gap")
                ] == [*KEPT, *UNDONE, REWIND, *FRESH]
    wait_until(lambda: '"lag":0' in rig.tanist("durables", "--json"))


def test_every_command_that_subscribes_tells_of_a_rewind(rig, wait_until):
    rig.up()
    ring = f"rewind-{rig.port_base}"
    plain = rig.start("tanist", "sub", "t", "--from", "oldest")
    strict = rig.subscriber("t", "--slow", "fail")
    others = [rig.start("tanist", "mirror", "t", "--ring", ring, "--from", "oldest", "--json"),
              rig.start("tanist", "bridge", "out", "t", "--socket", "pub", "--bind",
                        next(rig.ports), "--json")]
    try:
        wait_until(lambda: all(other.events("ready") for other in others))
        ring_reader = rig.start("tanist", "sub", "--ring", ring, "--from", "oldest", "--json")
        lose_all_but(rig, 3, [plain, strict, ring_reader])
        rig.finish("tanistd", "declare-survivor", rig.data_dir(3))
        rig.up()
        wait_until(lambda: "'t' goes back from offset 8 to 3" in plain.stderr.read_text())
        assert strict.wait() == 1
        for told in strict, *others:
            assert wait_until(lambda: told.events("rewind")) == [REWIND]
        rig.tanist("pub", "t", "fresh")
        assert wait_until(lambda: ring_reader.events("break")) == [
            {"event": "break", "topic": ring, "offset": 8, "lost": 0, "undone": 5}]
    finally:
        others[0].process.terminate()
        others[0].wait()
        rig.tanist("ring", "delete", ring)


@pytest.mark.parametrize("flags, words", [([], "has gone back in time without it"),
                                          (["--alone"], "broker 1 was removed")])
def test_a_leftover_broker_with_a_newer_log_stops_with_a_clear_line(rig, wait_until, flags, words):
    rig.up()
    rig.tanist("pub", "t", *KEPT)
    rig.await_level_logs()
    rig.run("kill", 3)
    rig.tanist("pub", "t", *UNDONE)
    rig.tanist("pub", "other", "so that broker 1 knows those to be committed")
    rig.run("pause", 1)
    rig.run("kill", 2)
    shutil.rmtree(rig.data_dir(2))
    rig.finish("tanistd", "declare-survivor", rig.data_dir(3), *flags)
    for id in [3] if flags else [3, 2]:
        rig.run("start", id)
    rig.tanist("pub", "t", *FRESH)

    rig.run("resume", 1)
    wait_until(lambda: not rig.layout()["brokers"][0]["running"])
    assert words in (rig.folder / "broker-1.log").read_text().splitlines()[-1]
    assert rig.tanist("history", "t").splitlines() == KEPT + FRESH


@pytest.mark.parametrize("flags", [[], ["--alone"]])
def test_one_that_is_started_on_a_leftover_folder_follows_unless_removed(rig, wait_until, flags):
    rig.up()
    lose_all_but(rig, 3, [])
    rig.finish("tanistd", "declare-survivor", rig.data_dir(3), *flags)
    for id in [3] if flags else [3, 2]:
        rig.run("start", id)
    rig.tanist("pub", "t", *FRESH)

    leftover = rig.start_broker(1, "--voters", "1,2,3", folder=rig.scratch / "lost-1")
    wait_until(lambda: leftover.process.poll() is not None
               or rig.members().get(1, {}).get("caught_up"))
    assert rig.tanist("history", "t").splitlines() == KEPT + FRESH
    if flags:
        assert "broker 1 was removed" in leftover.last_words()
        assert leftover.wait() == 2
    else:  # It has no checkpoint, so it cannot know that its newer entries were committed.
        assert leftover.process.poll() is None

"""A ring's readers learn of what its writer's own source lost or took back."""

import os
import subprocess
import uuid

import pytest

import tanist


@pytest.fixture
def ring():
    name = f"breaks-{uuid.uuid4().hex}"
    yield name
    tanist.remove_ring(name)


def breaks_in(reader):
    return {message.number: (message.lost, message.undone)
            for message in iter(lambda: reader.next(0), None) if message.lost or message.undone}


def test_a_break_is_told_once_with_the_next_message_also_across_writers(ring):
    with tanist.RingWriter(ring) as writer:
        early = tanist.RingReader(ring)
        writer.write("a")
        writer.note_lost(3)
        writer.note_lost(4)
        writer.write("b")
        writer.write("c")
        late = tanist.RingReader(ring)
        writer.note_undone(2)
    with tanist.RingWriter(ring) as writer:
        writer.write("d")
    assert breaks_in(early) == {1: (7, 0), 3: (0, 2)}
    assert breaks_in(late) == {3: (0, 2)}


def test_a_reader_that_is_behind_by_more_breaks_than_are_kept_gets_their_sum(ring):
    with tanist.RingWriter(ring) as writer:
        reader = tanist.RingReader(ring)
        for _ in range(3000):
            writer.note_lost(1)
            writer.write("m")
        told = breaks_in(reader)
        assert (len(told), sum(lost for lost, _ in told.values())) == (1023, 3000)
        assert set(breaks_in(tanist.RingReader(ring, start="oldest")).values()) == {(1, 0)}


def test_breaks_outlast_the_removal_of_the_file(ring, wait_until):
    file = f"/dev/shm/tanist-ring-{ring}"
    with tanist.RingWriter(ring) as writer:
        writer.note_lost(1)
        writer.write("a")
        os.remove(file)
        wait_until(lambda: os.path.exists(file))
        writer.note_undone(2)
        writer.write("b")
        assert breaks_in(tanist.RingReader(ring, start="oldest")) == {0: (1, 0), 1: (0, 2)}


def test_a_mirror_passes_its_gap_on(cluster, topic, ring, wait_until):
    with tanist.Client(cluster.zookeeper) as client:
        client.set_retention(topic, messages=1)
        publisher = client.publisher(topic)
        for payload in "abc":
            publisher.publish(payload)
        wait_until(lambda: client.set_retention(topic).first_offset == 2)
    tanist.RingWriter(ring).close()
    reader = tanist.RingReader(ring)
    with subprocess.Popen([cluster.bin / "tanist", "mirror", topic, "--ring", ring, "--from", "0",
                           "-z", cluster.zookeeper]) as mirror:
        message = reader.next(30)
        mirror.terminate()
    assert (message.payload, message.missed, message.lost) == (b"c", 0, 2)

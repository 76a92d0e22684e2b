"""Awaiting a ring, and listing the host's rings."""

import asyncio
import getpass
import json
import os
import struct
import subprocess
import threading
import uuid
from pathlib import Path

import pytest

import tanist

TANIST = Path(tanist.__file__).parents[2] / "bin/tanist"
SMALL = 64 << 10


def file_of(ring):
    return Path(f"/dev/shm/tanist-ring-{ring}")


@pytest.fixture
def ring():
    """A name, which is also the beginning of any others that the test uses."""
    name = f"test-{uuid.uuid4().hex}"
    yield name
    for file in Path("/dev/shm").glob(f"tanist-ring-{name}*"):
        file.rmdir() if file.is_dir() else file.unlink()


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 30))


async def waiting(reader):
    task = asyncio.ensure_future(reader.next_async())
    await asyncio.sleep(0)
    assert not task.done()
    return task


def test_cancelling_a_wait_loses_nothing_whenever_the_message_comes(ring):
    async def main():
        for number in range(400):
            task = await waiting(reader)
            writer.write(str(number))
            for _ in range(number % 8):
                await asyncio.sleep(number % 3 / 10_000)
            task.cancel()
            await asyncio.wait([task])
            message = reader.next(0) if task.cancelled() else task.result()
            assert message.number == number
            outcomes.add(task.cancelled())

    outcomes = set()
    with tanist.RingWriter(ring) as writer, tanist.RingReader(ring) as reader:
        run(main())
    assert outcomes == {True, False}


def test_a_loop_gets_another_threads_messages_and_ends_when_the_ring_is_gone(ring):
    def write():
        with writer:
            for number in range(20_000):
                writer.write(str(number))
        tanist.remove_ring(ring)

    async def main():
        asyncio.get_running_loop().call_soon(thread.start)
        return [int(message.payload) async for message in reader]

    writer, thread = tanist.RingWriter(ring), threading.Thread(target=write)
    with tanist.RingReader(ring) as reader:
        assert run(main()) == list(range(20_000))
    thread.join()


def test_a_waiting_task_sleeps_and_is_woken_by_the_writer_not_by_a_timer(ring):
    class Counting:
        def __getattr__(self, name):
            calls.append(name)
            return getattr(native, name)

    async def main():
        assert await reader.next_async(0.3) is None
        assert calls.count("take") <= 3
        for number in range(100):  # Sleeps that ran their full second would outlast `run`.
            task = await waiting(reader)
            await asyncio.sleep(0.002)
            writer.write("m")
            assert (await task).number == number

    with tanist.RingWriter(ring) as writer, tanist.RingReader(ring) as reader:
        calls, native, reader._native = [], reader._native, Counting()
        run(main())


def test_a_wait_follows_a_ring_that_is_made_anew_and_tells_of_gaps(ring, wait_until):
    async def main():
        task = await waiting(reader)
        file_of(ring).unlink()
        await asyncio.to_thread(wait_until, file_of(ring).exists)
        writer.write("first")
        assert (await task).payload == b"first"
        task = await waiting(reader)
        for _ in range(100):
            writer.write(bytes(1000))
        assert gaps == [] and [tanist.Gap(ring, 1, (await task).number)] == gaps

    gaps = []
    with (tanist.RingWriter(ring, capacity_bytes=SMALL) as writer,
          tanist.RingReader(ring, on_gap=gaps.append) as reader):
        run(main())


def test_one_task_waits_at_a_time_and_closing_ends_its_wait(ring):
    async def main():
        assert await reader.next_async(0) is None
        with pytest.raises(tanist.InvalidError, match="timeout"):
            await reader.next_async(-1)
        task = await waiting(reader)
        with pytest.raises(tanist.InvalidError, match="another task"):
            await reader.next_async()
        reader.close()
        with pytest.raises(tanist.ClosedError):
            await task

    with tanist.RingWriter(ring), tanist.RingReader(ring) as reader:
        run(main())


def test_a_backlog_leaves_other_tasks_their_turns(ring):
    async def main():
        other = asyncio.ensure_future(asyncio.sleep(0))
        while not other.done():
            assert await reader.next_async(0) is not None

    with tanist.RingWriter(ring) as writer, tanist.RingReader(ring) as reader:
        for _ in range(1000):
            writer.write("m")
        run(main())


def listed(ring):
    return {status.name.removeprefix(ring): status
            for status in tanist.list_rings() if status.name.startswith(ring)}


def ring_list(*flags):
    done = subprocess.run([TANIST, "ring", "list", *flags], capture_output=True, text=True,
                          timeout=30)
    assert done.returncode == 0, done.stderr
    return done


def test_the_list_tells_of_a_rings_writer_and_of_what_a_reader_would_get(ring):
    user = getpass.getuser()
    with tanist.RingWriter(ring, capacity_bytes=SMALL, share_with_group=True) as writer:
        assert listed(ring)[""].contents == tanist.RingContents(SMALL, 0, 0, 0, 0, 0)
        writer.note_lost(3)
        writer.note_undone(2)
        for _ in range(100):
            writer.write(bytes(1008))
        first = tanist.RingReader(ring, start="oldest").next(0).number
        kept = 100 - first
        assert listed(ring) == {"": tanist.RingStatus(
            ring, user, 0o660, 3 * SMALL, os.getpid(),
            tanist.RingContents(SMALL, kept * 1024, first, 100, 3, 2), None)}
        assert [ring, user, "0660", str(os.getpid()), "64KiB", f"{kept * 100 // 64}%", str(kept),
                "100", "3"] in map(str.split, ring_list().stdout.splitlines())
    assert {"ring": ring, "owner": user, "mode": "0660", "file_bytes": 3 * SMALL,
            "writer_pid": None, "capacity_bytes": SMALL, "used_bytes": kept * 1024,
            "messages": kept, "first_number": first, "next_number": 100, "lost": 3, "undone": 2,
            "problem": None} in map(json.loads, ring_list("--json").stdout.splitlines())


def test_damaged_and_foreign_files_are_reported_and_the_list_goes_on(ring):
    def make(suffix, where=0, patch=b""):
        with tanist.RingWriter(ring + suffix, capacity_bytes=SMALL) as writer:
            writer.write("m")
        with file_of(ring + suffix).open("r+b") as file:
            file.seek(where)
            file.write(patch)
        return file_of(ring + suffix)

    make("-head", 128, struct.pack("<Q", 1 << 40))
    make("-number", 2 * SMALL, struct.pack("<Q", 99))
    make("-format", 8, struct.pack("<I", 9))
    os.truncate(make("-cut"), 4096)
    make("-public").chmod(0o666)
    file_of(ring + "-text").write_text("not a ring")
    file_of(ring + "-empty").touch()
    file_of(ring + "-\x1b[2J").touch()
    file_of(ring + "-folder").mkdir()
    file_of(ring + "-link").symlink_to(make("-whole"))
    os.mkfifo(file_of(ring + "-pipe"))
    causes = {"-head": "damaged", "-number": "damaged", "-format": "format 9", "-cut": "damaged",
              "-public": "every user", "-text": "damaged", "-empty": "not been set up",
              "-\\x1b[2J": "printable", "-folder": "regular", "-link": "regular",
              "-pipe": "regular"}

    rings = listed(ring)
    assert list(rings) == sorted([*causes, "-whole"])
    assert rings["-whole"].contents.next_number == 1
    table = ring_list()
    assert "\x1b" not in table.stdout + table.stderr
    objects = {each["ring"]: each
               for each in map(json.loads, ring_list("--json").stdout.splitlines())}
    for suffix, cause in causes.items():
        status = rings[suffix]
        assert status.contents is None and cause in status.problem, suffix
        assert status.name in table.stdout and status.problem in table.stderr
        assert (objects[status.name]["problem"], objects[status.name]["messages"]) == (
            status.problem, None)

"""Living in a Python process: the GIL, Ctrl-C, exit and fork."""

import signal
from pathlib import Path

import pytest

OPEN_HANDLES = """
    client = tanist.Client(timeout=600)
    publisher = client.publisher(TOPIC, timeout=600, max_unanswered_bytes=10, on_role=repr)
    feed = client.subscribe(TOPIC + "/quiet", durable="d")
    client.subscribe(TOPIC, repr)
    client.replier(TOPIC + "/echo", lambda request: request.payload)
    print("open")
    input()
"""


def freeze(cluster):
    for broker in (1, 2, 3):
        cluster.run("pause", broker)


def is_asleep(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[0] == "S"


def test_ctrl_c_interrupts_every_wait(cluster, program, wait_until):
    waits = ["publisher.publish(bytes(100))", "publisher.send('waits for room')",
             "publisher.flush()", "feed.next()", "list(feed)", "client.publisher(TOPIC)",
             "client.subscribe(TOPIC)", "client.status()", "client.request(TOPIC, 'm')",
             "publisher.set_strength(1)", "ring.next()", "asyncio.run(feed.next_async())",
             "asyncio.run(client.request_async(TOPIC, 'm'))", "publisher.close()", "client.close()"]
    waiter = program(OPEN_HANDLES + f"""
    import asyncio
    tanist.RingWriter(name := f"test-{{os.getpid()}}").close()
    ring = tanist.RingReader(name)
    for wait in {waits!r}:
        try:
            print("waiting")
            eval(compile(wait, "", "eval"))
        except KeyboardInterrupt:
            print(wait)
    tanist.remove_ring(name)
    os._exit(0)
    """)
    assert waiter.hear() == "open"
    freeze(cluster)
    waiter.say("go")
    for wait in waits:
        assert waiter.hear() == "waiting"
        wait_until(lambda: is_asleep(waiter))
        waiter.send_signal(signal.SIGINT)
        assert waiter.hear() == wait
    assert waiter.outcome() == (0, "", "")


def test_a_wait_lets_other_threads_run(program):
    waiter = program("""
        sys.setswitchinterval(1000)  # So the GIL changes hands only when it is let go.
        client = tanist.Client()
        feed, publisher, go = client.subscribe(TOPIC), client.publisher(TOPIC), threading.Event()
        threading.Thread(target=lambda: go.wait() and publisher.send("from a thread")).start()
        go.set()
        print(feed.next().text)
    """)
    assert waiter.outcome() == (0, "from a thread\n", "")


def test_a_busy_interpreter_keeps_its_lease(client, topic, program):
    busy = program("""
        import ctypes
        publisher = tanist.Client().publisher(TOPIC, name="busy", lease=0.5)
        print("ready")
        ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)  # With the GIL held.
        print(publisher.publish("m").status)
    """)
    assert busy.hear() == "ready"
    news = []
    with client.publisher(topic), client.subscribe(topic, on_owner=news.append) as feed:
        # A claim whose own lease is three times as long runs out meanwhile.
        frozen = program("p = tanist.Client().publisher(TOPIC, lease=1.5); print('ready'); input()",
                         topic + "/clock")
        assert frozen.hear() == "ready"
        with client.publisher(topic + "/clock", on_role=lambda role: role.role == "owner"
                              and busy.say("")):
            frozen.send_signal(signal.SIGSTOP)
            assert busy.hear() == "committed"
        assert feed.next(20).publisher == "busy"
        assert news == []


def test_exiting_with_open_handles_sends_what_was_queued(client, topic, program):
    leaver = program(OPEN_HANDLES + """
    def forever(work, argument):
        with contextlib.suppress(tanist.ClosedError):
            while True:
                work(argument)
    flood = client.publisher(TOPIC + "/flood", ack="none")
    for job in *4 * [(flood.publish, "m")], (feed.next, 0.001):
        threading.Thread(target=forever, args=job, daemon=True).start()
    publisher.send("last", print)
    """)
    assert leaver.hear() == "open"
    leaver.say("go")
    code, out, err = leaver.outcome()
    assert (code, err) == (0, "")
    assert "offset=0" in out
    assert client.owners(topic).claims == []


def test_exiting_waits_for_a_close_that_is_under_way(client, topic, program):
    assert program("""
        client = tanist.Client()
        publisher = client.publisher(TOPIC)
        for _ in range(25):
            publisher.send(bytes(1 << 20))
        client.close(timeout=0)
        del client, publisher
    """).outcome() == (0, "", "")
    assert client.subscribe(topic).live_offset == 25


def test_a_forked_worker_sends_what_it_has_queued(client, topic, program):
    assert program("""
        import multiprocessing
        def work():
            global publisher
            publisher = tanist.Client().publisher(TOPIC)
            for _ in range(25):
                publisher.send(bytes(1 << 20))
        multiprocessing.get_context("fork").Process(target=work).start()
    """).outcome() == (0, "", "")
    assert client.subscribe(topic).live_offset == 25


def test_exiting_does_not_wait_long_for_a_cluster_that_has_gone(cluster, program):
    leaver = program(OPEN_HANDLES + """
    many = [client.publisher(TOPIC) for _ in range(50)]
    print("many")
    input()
    publisher.send("m")
    """)
    leaver.say("go")
    assert (leaver.hear(), leaver.hear()) == ("open", "many")
    freeze(cluster)
    leaver.say("go")
    code, _, err = leaver.outcome()
    assert code == 0
    assert "may be lost" in err


def test_by_default_a_callbacks_exception_is_printed(program):
    code, _, err = program("""
        with tanist.Client() as client, client.publisher(TOPIC) as publisher:
            publisher.send("m", lambda receipt: 1 / 0)
    """).outcome()
    assert code == 0
    assert "Traceback" in err and "ZeroDivisionError" in err


@pytest.mark.parametrize("use", ["publisher.publish('m')", "publisher.send('m', print)",
                                 "feed.next(0)", "client.status()", "client.publisher('t')"])
def test_use_after_fork_is_refused_and_a_new_client_works(program, use):
    parent = program(OPEN_HANDLES + f"""
    import warnings
    warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Since Python 3.12.
    if os.fork() == 0:
        try:
            {use}
        except tanist.ForkError as error:
            print("new Client" in str(error))
        print(tanist.Client().publisher(TOPIC + "/child").publish("m").status)
        client.close()
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]), publisher.publish("m").status)
    """)
    parent.say("go")
    assert parent.outcome() == (0, "open\nTrue\ncommitted\n7 committed\n", "")

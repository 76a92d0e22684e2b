"""What a client takes from the program that hosts it, and what it leaves alone."""

import textwrap

DESCRIPTORS_PER_CLIENT = 15

HOARD = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
hoard = []

def leave_free(count):
    '''Takes all the other descriptors, and says how many it holds.'''
    with contextlib.suppress(OSError):
        while True:
            hoard.append(os.open(os.devnull, os.O_RDONLY))
    for _ in range(count):
        os.close(hoard.pop())
    return len(hoard)
"""


def run(program, source, prelude=""):
    code, out, err = program(prelude + textwrap.dedent(source)).outcome()
    assert (code, err) == (0, "")
    return out.splitlines()


def test_a_client_needs_as_many_descriptors_as_the_manual_says(program):
    assert run(program, f"""
        for free in range({DESCRIPTORS_PER_CLIENT}):
            held = leave_free(free)
            try:
                tanist.Client()
            except tanist.BusyError as error:
                assert "too many open files" in str(error) and "256" in str(error), error
            else:
                sys.exit(f"it opened with {{free}}")
            assert leave_free(free) == held, "it kept some"
        held = leave_free({DESCRIPTORS_PER_CLIENT})
        with tanist.Client() as client:
            print(client.publisher(TOPIC).publish("m").offset)
        assert leave_free({DESCRIPTORS_PER_CLIENT}) == held, "it kept some"
    """, HOARD) == ["0"]


def test_a_subscription_without_room_for_its_connection_raises(program):
    assert run(program, """
        with tanist.Client() as client:
            client.status()
            for free in range(4):
                leave_free(free)
                try:
                    client.subscribe(TOPIC, own_connection=True)
                except tanist.BusyError as error:
                    print("too many open files" in str(error))
            leave_free(4)
            client.subscribe(TOPIC, own_connection=True)
    """, HOARD) == ["True"] * 4


def test_a_client_that_cannot_reconnect_says_why_and_recovers(program, cluster):
    running = program("""
        import resource
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        with tanist.Client(timeout=1) as client:
            def trouble():
                try:
                    client.status()
                except tanist.UnreachableError as error:
                    return str(error)

            while trouble():
                pass
            resource.setrlimit(resource.RLIMIT_NOFILE, (8, limits[1]))
            print("cramped")
            input()
            print(trouble())
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
            while trouble():
                pass
    """)
    assert running.hear() == "cramped"
    cluster.kill_leader()
    running.say("")
    code, out, err = running.outcome()
    assert (code, err) == (0, "")
    assert "too many open files" in out and "majority" not in out


def test_a_client_does_not_reseed_the_c_librarys_generators(program):
    run(program, """
        import ctypes
        libc = ctypes.CDLL(None)

        def draws(count):
            return [libc.rand() for _ in range(count)], [libc.lrand48() for _ in range(count)]

        libc.srand(7), libc.srand48(7)
        plain, wide = draws(100)
        libc.srand(7), libc.srand48(7)
        with tanist.Client() as client:
            client.status()
        [next_plain], [next_wide] = draws(1)
        assert next_plain == plain[0]
        assert next_wide in wide  # ZooKeeper's library draws one for each attempt to connect.
    """)


def test_a_child_inherits_nothing_of_a_client_and_all_else_as_before(program):
    run(program, """
        import subprocess

        def inherited():
            return subprocess.check_output(["ls", "/proc/self/fd"], close_fds=False)

        own_pipe = os.pipe2(os.O_NONBLOCK)
        before = inherited()
        with tanist.Client() as first, tanist.Client() as second:
            first.status(), second.status()
            assert inherited() == before
    """)

"""The audit of the metrics about a broker, its resources and its connections."""

import ast
import contextlib
import json
import re
import select
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import zmq
from pytest import approx

from monitoring.audit import LARGE, MIB, READING, agree, labelled
from monitoring.ledger import (Between, cpu_seconds, log_records, resident_bytes, sizes_of,
                               tcp_connections)


def test_no_metric_is_left_out(rig):
    """A metric counts as compared if it is a key of a dict in one of the audits."""
    lone = rig()
    lone.leave_durable("d", "t")
    lone.tanist("work", "t", "--group", "g", "--count", 0)
    lone.wait_until(lambda: lone.site.status()["durables"] and lone.site.metrics()["tanist_groups"])
    served = set(re.findall(r"# TYPE (\w+)", lone.site.ask("/metrics").text))
    dicts = [each for audit in Path(__file__).parent.glob("test_audit*.py")
             for each in ast.walk(ast.parse(audit.read_text())) if isinstance(each, ast.Dict)]
    keys = {str(key.value) for each in dicts for key in each.keys if isinstance(key, ast.Constant)}
    assert served == {re.sub("_(count|sum)$", "", key) for key in keys
                      if key.startswith(("tanist_", "process_"))}


def test_the_process_and_its_settings(rig, programs, cluster):
    before = time.time()
    lone = rig("--max-topics", 77, "--max-sessions", 33, "--disk-budget", "64MiB")
    started, pid = Between(before, time.time()), lone.broker.pid
    version = programs.tanist("--version").split()[-1]
    lone.publish("t", LARGE, 100)
    level = json.loads((lone.folder / "identity.json").read_text())["version"]
    lone.agree(lambda: {
        "tanist_info": {f'{{broker="1",version="{version}"}}': 1},
        "process_start_time_seconds": started,
        "process_cpu_seconds_total": approx(cpu_seconds(pid), abs=0.02),
        "process_resident_memory_bytes": approx(resident_bytes(pid), rel=0.05),
        "tanist_zookeeper_connected":
            sum(remote == cluster.port_base for _, remote in tcp_connections(pid)),
        "tanist_level": level,
        "tanist_supported_level": level,
        "tanist_topics_limit": 77,
        "tanist_clients_limit": 33,
        "tanist_disk_budget_bytes": 64 * MIB,
        "tanist_history_budget_bytes": 32 * MIB,
        "tanist_disk_used_bytes": sum(sizes_of(lone.folder, "*")),
        "tanist_disk_free_bytes": approx(shutil.disk_usage(lone.folder).free, abs=4 * MIB),
        "tanist_disk_full": 0,
        "tanist_disk_stalled": 0,
        "tanist_permissions_checksum": 0,
        "tanist_memory_pool_limit_bytes": labelled("pool", {  # As in docs/architecture.md.
            "publish": 64 * MIB, "delivery": 64 * MIB, "requests": 128 * MIB, "unsynced": 64 * MIB,
            "partial_frames": approx(128 * MIB, rel=0.01), "log_cache": 24 * MIB,
            "index_cache": 16 * MIB, "relay": 64 * MIB})})


def test_roles_and_replicas_through_a_failover(trio, programs):
    def agree_on_each(ready):
        last = log_records(trio.folders[next(iter(trio.brokers))])[-1]
        for id, broker in trio.brokers.items():
            agree(broker.site, lambda: {
                "tanist_role": labelled("role", {roles[id]: 1}),
                "tanist_ready": ready,
                "tanist_has_leader": ready,
                "tanist_members": labelled("kind", {"voter": 3}),
                "tanist_epoch": last.epoch,
                "tanist_applied_index": log_records(trio.folders[id])[-1].index,
                "tanist_elections_total":
                    len({each.epoch for each in log_records(trio.folders[id])})})

    def publish():
        programs.tanist("pub", "t", "m", "-z", trio.location)
        status = json.loads(programs.tanist("status", "--json", "-z", trio.location))
        others = {id: "follower" for id in trio.brokers}
        return status["leader"], others | {status["leader"]: "leader"}

    trio.start_all()
    first, roles = publish()
    programs.tanist("sub", "t", "--durable", "d", "--from", "oldest", "--count", 1,
                    "-z", trio.location)
    agree_on_each(ready=1)

    trio.kill(first)
    heir, roles = publish()
    agree_on_each(ready=1)
    for id, broker in trio.brokers.items():
        agree(broker.site, lambda: {"tanist_durables_lag_messages": int(id == heir)})

    trio.start(first)
    trio.wait_until(trio.is_ready)
    trio.kill(first)
    heir, roles = publish()

    def behind(id):
        return log_records(trio.folders[heir])[-1].index - log_records(trio.folders[id])[-1].index

    assert behind(first) > 0
    agree(trio.sites[heir], lambda: {
        "tanist_replica_up": labelled("replica", {id: 1 for id in trio.brokers}),
        "tanist_replica_lag_entries": labelled("replica", {id: behind(id) for id in trio.ports})})

    trio.kill(next(id for id in trio.brokers if id != heir))
    roles = {heir: "isolated"}
    agree_on_each(ready=0)


def test_a_full_disk(rig):
    lone = rig("--min-free", "1000000GiB")
    lone.agree(lambda: {"tanist_disk_full": 1, "tanist_ready": 0})
    rejected = lone.publish("t", READING, 4, code=1)["rejected"]
    lone.agree(lambda: {"tanist_refused_messages_total": labelled("reason", {"no_room": rejected}),
                        "tanist_no_room_messages_total": {}})


def test_memory_that_frozen_clients_hold(rig, tmp_path):
    lone = rig()
    for client in lone.subscribe("t"), lone.start("reply", "hub", "--lease", "30s", until="role"):
        client.send_signal(signal.SIGSTOP)
    lone.publish("t", LARGE, 3)
    (tmp_path / "request").write_text(LARGE * 5)
    lone.programs.start("tanist", "request", "hub", "--file", tmp_path / "request",
                        "--timeout", "1m", *lone.where)
    lone.agree(lambda: {"tanist_memory_pool_bytes": labelled("pool", {
        "delivery": approx(3 * len(LARGE), rel=0.02),
        "requests": approx(5 * len(LARGE), rel=0.02),
        "log_cache": approx(sum(len(each.data) for each in log_records(lone.folder)), rel=0.02)})})


def test_connections(rig):
    lone = rig(open_files=80)
    room = int(lone.site.metrics()["tanist_client_connections_limit"])
    for _ in range(room):
        lone.subscribe("t")
    lone.agree(lambda: {
        "tanist_clients": room,
        "tanist_client_connections_limit": room,
        "tanist_connections":
            sum(local == lone.port for local, _ in tcp_connections(lone.broker.pid))})

    def closed(connection):
        with contextlib.suppress(ConnectionResetError):
            while select.select([connection], [], [], 0)[0]:
                if not connection.recv(1024):
                    return True
            return False
        return True

    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", lone.port)))
                  for _ in range(20)]
        lone.wait_until(lambda: any(map(closed, silent)))
        lone.agree(lambda: {"tanist_idle_connections_closed_total":
                            labelled("reason", {"no_room": sum(map(closed, silent))})})
    lone.tanist("topics", "--timeout", "500ms", code=4)  # One client too many.


def test_refusals_and_faulty_connections(rig):
    lone = rig("--max-name", 4)
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger, dealer.reconnect_ivl = 0, -1
        dealer.connect(f"tcp://127.0.0.1:{lone.port}")
        dealer.send(b"TANIST\x01\x00")
        dealer.send(struct.pack("<II", 1, 0) + b"\xff")  # No frame has this type.
        lone.wait_until(lambda: "dropped a connection" in lone.broker.log.read_text())
    for _ in range(15):
        lone.tanist("pub", "too long", "m", code=1)
    lone.agree(lambda: {
        "tanist_dropped_connections_total": 1,
        "tanist_refusals_total": labelled("reason", {"other": 15}),
        "tanist_log_lines_omitted_total":
            15 - lone.broker.log.read_text().count("refused a request")})


def test_permissions(rig, programs, tmp_path):
    programs.tanist("keygen", tmp_path / "cluster")
    programs.tanist("keygen", tmp_path / "app", "--cluster", tmp_path / "cluster.pub")
    file = tmp_path / "permissions.json"
    file.touch(0o644)
    file.write_text(json.dumps({"clients": [
        {"name": "app", "key": (tmp_path / "app.pub").read_text(), "subscribe": ["t"]}]}))
    lone, twin = (rig("--key-file", tmp_path / "cluster.key", "--permissions", file)
                  for _ in range(2))
    checksum = twin.site.metrics()["tanist_permissions_checksum"]
    assert checksum != 0
    lone.tanist("sub", "t", "--durable", "d", "--hold", "--key-file", tmp_path / "app.key", code=1)
    file.write_text("{")
    lone.agree(lambda: {"tanist_permissions_checksum": checksum,
                        "tanist_permissions_file_broken": 1,
                        "tanist_refusals_total": labelled("reason", {"forbidden": 1})})

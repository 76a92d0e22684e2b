"""The audit of the metrics about messages, their readers, the history and jobs."""

import json
import shutil
import signal
import struct
import time
from collections import Counter

import zmq
from pytest import approx

from monitoring.audit import (LARGE, LARGE_BATCH_BYTES, MIB, PATIENCE_S, READING,
                              READING_BATCH_BYTES, SMALL_DISK, age_since, labelled)
from monitoring.ledger import Between, events_of, log_records, logged_batches, sizes_of


def test_what_is_published_delivered_and_backed_up(rig, tmp_path):
    began = time.monotonic()
    lone = rig("--max-message", "200KiB")
    readers = [lone.subscribe("t/#") for _ in range(2)]
    lone.publish_singly("t/a", READING, 20)
    lone.publish("t/b", READING, 1000)
    lone.start("pub", "t/a", until="role")
    standby = lone.publish("t/a", READING, 7, code=3)["standby"]
    assert standby == 7
    # The library knows the limit, and does not send these.
    assert lone.publish("t/b", LARGE * 3, 2, code=1)["rejected"] == 2
    lone.tanist("backup", tmp_path / "backup")

    batches = logged_batches(lone.folder)
    assert batches[:20] == [READING_BATCH_BYTES] * 20
    lone.agree(lambda: {
        "tanist_committed_messages_total": 1020,
        "tanist_committed_batches_total": len(batches),
        "tanist_committed_bytes_total": sum(batches),
        "tanist_history_bytes": sum(batches),
        "tanist_delivered_messages_total": sum(len(events_of(each, "message")) for each in readers),
        "tanist_delivered_bytes_total": 2 * sum(batches),
        "tanist_refused_messages_total": labelled("reason", {"standby": standby}),
        "tanist_topics": len(lone.tanist("topics")),
        "tanist_claims": 1,
        "tanist_clients": 3,
        "tanist_subscriptions": 2,
        # A write has at least one entry, but for a few of the ballot.
        "tanist_sync_duration_seconds_count": Between(20, len(log_records(lone.folder)) + 3),
        "tanist_sync_duration_seconds_sum": Between(20e-6, time.monotonic() - began),
        "tanist_backup_images_total": 1,
        "tanist_backup_batches_total": len(batches),
        "tanist_backup_bytes_total": approx(sum(sizes_of(tmp_path / "backup", "*")), rel=0.1)})


def test_handovers(rig):
    lone = rig()
    lone.start("pub", "t", until="role")
    strong, stronger = (lone.start("pub", "t", "--strength", n, "--lease", "30s", until="role")
                        for n in (1, 2))
    stronger.communicate(timeout=PATIENCE_S)
    strong.kill()
    lone.agree(lambda: {"tanist_handovers_total":
                        labelled("cause", {"claimed": 2, "closed": 1, "disconnected": 1})})


def test_readers_that_are_frozen_or_absent(rig):
    lone = rig()
    lone.tanist("topic", "set", "t", "--keep-messages", 10_000)
    lone.leave_durable('ab"sent\\ é}', "#")
    frozen = [lone.subscribe("t"), lone.subscribe("t", "--durable", "frozen", "--lease", "30s")]
    for reader in frozen:
        reader.send_signal(signal.SIGSTOP)
    away, there = '{durable="ab\\"sent\\\\ é}",pattern="#"}', '{durable="frozen",pattern="t"}'

    def agree_on_durables(lag):
        kept, oldest = lone.kept("t"), lone.oldest_time("t")
        lone.agree(lambda: {
            "tanist_durables": 2,
            "tanist_durables_lag_messages": 2 * lag,
            "tanist_durables_max_lag_seconds": age_since(oldest),
            "tanist_durable_lag_messages": {away: lag, there: lag},
            "tanist_durable_lag_seconds": {away: age_since(oldest), there: age_since(oldest)},
            "tanist_durable_lost_messages": {away: lag - len(kept), there: lag - len(kept)},
            "tanist_durable_fill_ratio": {away: len(kept) / 10_000, there: len(kept) / 10_000},
            "tanist_durable_connected": {away: 0, there: 1},
            "tanist_durable_holds": {away: 0, there: 0},
            "tanist_subscriber_lag_messages": 2 * lag,
            "tanist_subscriber_max_lag_messages": lag})

    lone.publish("t", READING, 5000)
    agree_on_durables(lag=5000)
    lone.publish("t", READING, 7000)
    lone.wait_until(lambda: lone.tanist("topics")[0]["first_offset"] == 2000)
    agree_on_durables(lag=12_000)

    def without_time(durables):
        return sorted((each | {"lag_seconds": 0} for each in durables), key=lambda d: d["durable"])

    assert without_time(lone.site.status()["durables"]) == without_time(lone.tanist("durables"))
    for reader in frozen:
        reader.send_signal(signal.SIGCONT)
    lone.agree(lambda: {"tanist_subscriber_lag_messages": 0,
                        "tanist_durable_lag_messages": {away: 12_000, there: 0}})


def test_the_fill_of_each_kind_of_limit(rig):
    lone = rig(*SMALL_DISK)
    lone.tanist("topic", "set", "bytes", "--keep-bytes", 4 * LARGE_BATCH_BYTES)
    lone.tanist("topic", "set", "age", "--keep-for", "100s")
    lone.leave_durable("d", "bytes", "age", "defaults")
    lone.publish("age", READING, 1)
    lone.publish_singly("bytes", LARGE, 3)
    lone.publish("defaults", LARGE, 65)
    share_of_budget = 8 * MIB - 3 * LARGE_BATCH_BYTES
    oldest = lone.oldest_time("age")
    fills = {topic: f'{{durable="d",pattern="{topic}"}}' for topic in ("bytes", "age", "defaults")}
    lone.agree(lambda: {
        "tanist_durable_lost_messages": {},
        "tanist_durable_fill_ratio": {
            fills["bytes"]: 0.75,
            fills["age"]: age_since(oldest, unit=100),
            fills["defaults"]: approx(65 * len(LARGE) / share_of_budget, rel=0.01)}})

    lone.publish("defaults", LARGE, 20)
    lone.wait_until(lambda: len(lone.kept("defaults")) < 85)
    lone.agree(lambda: {  # The age first, since it grows while `kept` runs a program.
        "tanist_durable_fill_ratio": {
            fills["bytes"]: 0.75, fills["age"]: age_since(oldest, unit=100), fills["defaults"]: 1},
        "tanist_durable_lost_messages": {fills["defaults"]: 85 - len(lone.kept("defaults"))}})


def test_only_the_durables_nearest_to_a_limit_have_series(rig):
    lone = rig()
    topics = [f"t/{n:03}" for n in range(120)]
    lone.tanist("topic", "set", topics[-1], "--keep-messages", 4)
    lone.leave_durable("d", *topics)
    lone.publish(topics[0], READING, 50)
    lone.publish(topics[-1], READING, 3)
    first, last = (f'{{durable="d",pattern="{topics[at]}"}}' for at in (0, -1))
    lone.agree(lambda: {"tanist_durables": 120,
                        "tanist_durables_lag_messages": 53,
                        "tanist_durable_lag_messages": {first: 50, last: 3}})
    assert sum(each.startswith("tanist_durable_") for each in lone.site.metrics()) == 6 * 100
    status = lone.site.status()
    assert (status["durables"][0]["topic"], status["durables"][0]["fill"]) == (topics[-1], 0.75)
    assert (len(status["durables"]), status["durables_omitted"]) == (100, 20)


def test_gaps_and_rewinds(rig, tmp_path):
    lone = rig()
    lone.publish("t", READING, 30)
    lone.tanist("topic", "set", "t", "--keep-messages", 20)
    lone.wait_until(lambda: lone.tanist("topics")[0]["first_offset"] == 10)
    reader = lone.subscribe("t", "--from", 3)
    gaps = lone.wait_until(lambda: events_of(reader, "gap"))
    lone.agree(lambda: {
        "tanist_skipped_messages_total":
            labelled("reason", {gap["cause"]: gap["to"] - gap["from"] for gap in gaps})})

    with lone.stopped():
        shutil.copytree(lone.folder, tmp_path / "earlier")
    lone.publish("t", READING, 5)
    lone.wait_until(lambda: len(events_of(reader, "message")) == 25)
    with lone.stopped():
        shutil.rmtree(lone.folder)
        (tmp_path / "earlier").rename(lone.folder)
    rewinds = lone.wait_until(lambda: events_of(reader, "rewind"))
    lone.agree(lambda: {"tanist_rewinds_total": len(rewinds)})


def test_the_history_of_small_batches_is_the_size_of_its_packs(rig):
    lone = rig(*SMALL_DISK)
    lone.publish_singly("t", READING, 200)
    lone.publish("filler", LARGE, 40)  # This retires the log.
    lone.wait_until(lambda: READING_BATCH_BYTES not in logged_batches(lone.folder))
    lone.tanist("topic", "delete", "filler")
    lone.agree(lambda: {"tanist_history_bytes": 200 * READING_BATCH_BYTES,
                        "tanist_history_runs": 1})
    # In a pack, small batches share their headers.
    lone.agree(lambda: {"tanist_history_bytes":
                        approx(sum(sizes_of(lone.folder, "*.pack")), rel=0.5)})
    assert len(lone.kept("t")) == 200
    lone.agree(lambda: {"tanist_memory_pool_bytes": labelled("pool", {
        "index_cache": approx(sum(sizes_of(lone.folder, "*.pack")), rel=0.5),
        "log_cache": Between(0, 24 * MIB)})})


def test_the_history_of_large_batches_and_its_index(rig):
    lone = rig(*SMALL_DISK)
    lone.publish_singly("t", LARGE, 60)
    lone.wait_until(lambda: len(logged_batches(lone.folder)) <= 12)
    lone.agree(lambda: {"tanist_history_bytes": 60 * LARGE_BATCH_BYTES})
    lone.agree(lambda: {
        "tanist_history_bytes": approx(
            sum(sizes_of(lone.folder, "*.pack")) + sum(logged_batches(lone.folder)), rel=0.01),
        "tanist_history_runs": len(sizes_of(lone.folder, "*.pack")),
        "tanist_history_index_rebuilds_total": 0})

    with lone.stopped():
        lost = sorted(lone.folder.glob("*.index"))[:2]
        for index in lost:
            index.unlink()
    assert lost and len(lone.kept("t")) == 60
    lone.agree(lambda: {"tanist_history_bytes": 60 * LARGE_BATCH_BYTES,
                        "tanist_history_index_rebuilds_total": len(lost),
                        "tanist_committed_messages_total": 0})


def test_a_hold_fills_the_room_that_the_other_promises_leave(rig):
    lone = rig(*SMALL_DISK)
    for name in ("large", "small"):
        lone.leave_durable(name, name + "/#", "--hold")
    lone.tanist("topic", "set", "small/own", "--keep-messages", 1000)  # Promised, held or not.
    for topic, count in (("large/a", 35), ("large/b", 30), ("small/a", 1), ("small/own", 5)):
        lone.publish_singly(topic, LARGE, count)
    room = 8 * MIB / LARGE_BATCH_BYTES
    lone.agree(lambda: {"tanist_durable_fill_ratio": {
        '{durable="large",pattern="large/#"}': approx(65 / (room - 6), rel=0.001),
        '{durable="small",pattern="small/#"}': approx(1 / (room - 70), rel=0.001)}})


def test_cuts_holds_and_promises(rig):
    lone = rig(*SMALL_DISK)
    lone.tanist("topic", "set", "orders", "--keep-messages", 10)
    lone.leave_durable("billing", "orders", "--hold")
    lone.publish_singly("orders", LARGE, 10)
    held = lone.publish("orders", READING, 3, code=1)["rejected"]
    lone.publish("debug", LARGE, 100)
    billing = '{durable="billing",pattern="orders"}'
    lone.agree(lambda: {
        "tanist_durable_holds": {billing: 1},
        "tanist_durable_fill_ratio": {billing: 1},
        "tanist_durable_lost_messages": {billing: 0},
        "tanist_no_room_messages_total": labelled("cause", {"hold": held}),
        "tanist_history_promised_bytes": 10 * LARGE_BATCH_BYTES,
        "tanist_history_bytes": Between(6 * MIB, 8 * MIB),
        "tanist_history_cut_messages_total": 100 - len(lone.kept("debug"))})

    lone.tanist("topic", "set", "archive", "--keep-bytes", "unlimited")
    fates = lone.publish("archive", LARGE, 120, code=1)
    assert held == 3 and fates["rejected"] > 0
    lone.agree(lambda: {
        "tanist_no_room_messages_total":
            labelled("cause", {"hold": held, "promises": fates["rejected"]}),
        "tanist_refused_messages_total": labelled("reason", {"no_room": held + fates["rejected"]}),
        "tanist_history_promised_bytes":
            approx((10 + fates["committed"]) * LARGE_BATCH_BYTES, rel=0.001),
        "tanist_history_cut_messages_total": 100 - len(lone.kept("debug"))})


def test_the_jobs_of_a_group(rig):
    lone = rig()
    lone.tanist("topic", "set", "t", "--keep-messages", 20)
    script = 'read job; [ "$job" = hang ] && exec sleep 600; exit "$job"'
    workers = [lone.programs.start(
        "tanist", "work", "t", "--group", "g", "--concurrency", 2, "--backoff", "1h", "--lease",
        "30s", "--job-timeout", "10m", "--give-up-on", 3, *lone.where, "--", "sh", "-c", script)
        for _ in range(2)]
    group = '{group="g",pattern="t"}'

    def told(kind):
        return [event for worker in workers for event in events_of(worker, kind)]

    def running():
        return len(told("job")) - len(told("outcome"))

    for sent, count in (0, 5), (3, 2), (1, 3), ("hang", 10):
        lone.publish("t", sent, count)
        lone.wait_until(lambda: len(told("outcome")) == min(10, lone.kept("t")[-1]["offset"] + 1))
    lone.wait_until(lambda: running() == 4)
    outcomes = Counter(event["outcome"] for event in told("outcome"))
    assert outcomes == {"done": 5, "dead": 2, "retry": 3}
    oldest, letters = lone.oldest_time("t", offset=7), len(lone.kept("dead/g"))
    lone.agree(lambda: {
        "tanist_groups": 1,
        "tanist_claims": len(workers),
        "tanist_group_workers": {group: len(workers)},
        "tanist_group_waiting_jobs": {group: 20 - len(told("job"))},
        "tanist_group_running_jobs": {group: running()},
        "tanist_group_retrying_jobs": {group: outcomes["retry"]},
        "tanist_group_dead_jobs": {group: letters},
        "tanist_group_done_jobs_total": {group: outcomes["done"]},
        "tanist_group_oldest_job_seconds": {group: age_since(oldest)},
        "tanist_group_fill_ratio": {group: approx(13 / 20)}})

    lone.publish("t", "hang", 7)
    rejected = lone.publish("t", "hang", 1, code=1)["rejected"]
    lone.tanist("group", "redrive", "g")
    for worker in workers:
        worker.send_signal(signal.SIGSTOP)  # So that it takes none of the other's jobs.
    for worker in workers:
        worker.kill()
    unfinished = 27 - outcomes["done"] - outcomes["retry"]
    after_the_deaths = {
        "tanist_group_workers": {group: 0},
        "tanist_group_waiting_jobs": {group: unfinished},
        "tanist_group_running_jobs": {group: 0},
        "tanist_group_retrying_jobs": {group: outcomes["retry"]},
        "tanist_group_dead_jobs": {group: 0},
        "tanist_group_done_jobs_total": {group: outcomes["done"]},
        "tanist_group_fill_ratio": {group: 1}}
    lone.agree(lambda: after_the_deaths |
               {"tanist_no_room_messages_total": labelled("cause", {"hold": rejected})})
    with lone.stopped():
        pass
    lone.agree(lambda: after_the_deaths)


def test_only_the_groups_with_the_oldest_jobs_have_series(rig):
    lone = rig()
    names = [f"g{n:03}" for n in range(102)]
    for name in names:
        lone.tanist("work", name, "--group", name, "--attempts", 1, "--count", 0)
    lone.publish(names[-1], READING, 3)
    lone.publish(names[-2], READING, 1)
    lone.programs.tanist("work", names[-2], "--group", names[-2], "--attempts", 1, "--count", 1,
                         *lone.where, "--", "false")
    dead, behind = (f'{{group="{name}",pattern="{name}"}}' for name in names[-2:])
    lone.agree(lambda: {"tanist_groups": len(names),
                        "tanist_group_waiting_jobs": {behind: 3},
                        "tanist_group_dead_jobs": {dead: 1}})
    assert sum(each.startswith("tanist_group_") for each in lone.site.metrics()) == 8 * 100


def test_what_is_relayed_and_who_stands_ready(rig):
    lone = rig()
    for _ in range(3):
        lone.tanist("pub", "t", READING, "--relay")
    cluster_id = int(json.loads((lone.folder / "identity.json").read_text())["cluster"], 16)
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger = 0
        dealer.connect(f"tcp://127.0.0.1:{lone.port}")
        dealer.send(b"TANIST\x01\x00")
        dealer.send(struct.pack("<IIBQ", 9, 0, 18, cluster_id))  # A WarmHello.
        lone.agree(lambda: {
            "tanist_relayed_messages_total": 3,
            "tanist_relayed_bytes_total": 3 * READING_BATCH_BYTES,
            "tanist_committed_messages_total": len(logged_batches(lone.folder)),
            "tanist_warm_connections": 1})
    lone.agree(lambda: {"tanist_warm_connections": 0})

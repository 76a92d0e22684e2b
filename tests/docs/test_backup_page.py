"""Follows docs/backup.md in one bash, with its commands as they stand, but on free ports."""

import re

from conftest import REPOSITORY, Cluster, reserve_ports
from test_tutorial import FAILED, Shell, without_numbers

PAGE = REPOSITORY / "docs" / "backup.md"


def test_the_commands_work_and_print_what_the_page_shows(tmp_path, wait_until):
    port_base, marker = reserve_ports()
    cluster = Cluster(None, port_base)
    text = (PAGE.read_text().replace("up --detach", f"up --detach --port-base {port_base}")
            .replace("127.0.0.1:2181", cluster.zookeeper)
            .replace("127.0.0.1:7101", f"127.0.0.1:{cluster.spare_ports[0]} --http off"))
    blocks = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)
    assert sum(bool(shown) for _, shown in blocks) == text.count("```text") > 0
    (tmp_path / "build").symlink_to(cluster.bin.parent)
    shell = Shell(tmp_path, cluster.zookeeper, wait_until)
    with marker:
        try:
            for commands, shown in blocks:
                printed = shell.run(commands)
                assert FAILED not in printed
                assert not shown or without_numbers(printed) == without_numbers(shown)
            assert shell.run("jobs -r") == ""
        finally:
            shell.end()
            for plan in tmp_path.glob("tmp.*/*/cluster.json"):
                cluster.folder = plan.parent
                cluster.run("down")

"""The commands with which docs/mqtt.md begins, as they stand, but on free ports."""

import os
import re
import subprocess

from conftest import REPOSITORY
from resizing.rig import own_cluster


def test_the_first_three_commands(tmp_path, wait_until):
    page = (REPOSITORY / "docs/mqtt.md").read_text()
    up, publish, subscribe = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()
    with own_cluster(tmp_path, wait_until) as rig:

        def run(command):
            return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE,
                                  text=True, timeout=120, cwd=tmp_path,
                                  env={**os.environ, "PATH": f"{rig.bin}:{os.environ['PATH']}"})

        run(f"{up} --dir {rig.folder} --port-base {rig.port_base}")
        first, *others = (f"-h 127.0.0.1 -p {rig.port_base + 50 + id}" for id in (1, 2, 3))
        run(f"{publish} {first}")
        for address in (first, *others):
            assert run(f"{subscribe} {address}").stdout == "plant/boiler 71.5\n"

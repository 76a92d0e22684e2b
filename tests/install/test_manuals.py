"""The man pages and completions, as man and the shells show them."""

import os
import pty
import re
import select
import subprocess

import pytest

from optional import require
from user import PROGRAMS, attempt, run


def helps(prefix, *command):
    """The --help of the command, and of every one below it."""
    text = run(prefix / "bin" / command[0], *command[1:], "--help")
    yield command, text
    for name in subcommands_in(text):
        yield from helps(prefix, *command, name)


def subcommands_in(help):
    return re.findall(r"^  (\S+)", help.partition("Subcommands:")[2].partition("Example:")[0], re.M)


def flags_in(help):
    return re.findall(r"^  (?:-\w,)?(--[\w-]+)", help, re.M)


@pytest.fixture(scope="module")
def commands(prefix):
    found = dict(each for program in PROGRAMS for each in helps(prefix, program))
    assert "--keep-for" in flags_in(found["tanist", "topic", "set"])
    return found


def test_each_command_has_a_page_that_says_what_its_help_says(prefix, commands):
    assert {page.stem for page in (prefix / "share/man/man1").iterdir()} == {
        "-".join(command) for command in commands}
    for command, help in commands.items():
        shown = attempt("man", "--warnings", "-M", prefix / "share/man", "-".join(command),
                        LC_ALL="C.UTF-8", MANWIDTH=1000, MANOPT="")
        assert (shown.returncode, shown.stderr) == (0, "")
        about, example = help.splitlines()[0], help.partition("Example:")[2].strip()
        descriptions = re.findall(r"^  .{27} (?<=  )(\S.*)", help, re.M)
        assert "Print this help message and exit" in descriptions
        for text in [about, example, *flags_in(help), *descriptions]:
            assert text in shown.stdout, command
        assert "--write-manuals" not in help + shown.stdout


def test_a_page_has_the_usage_and_the_rules_between_flags(prefix):
    def page(name):
        return " ".join(run("man", "-M", prefix / "share/man", name, MANOPT="").split())

    assert "tanist pub [OPTIONS] [TOPIC] [MESSAGE...]" in page("tanist-pub")
    assert "Needs --gapless. Excludes --ring." in page("tanist-pub")
    assert "Also set by TANIST_ZOOKEEPER." in page("tanist-pub")
    assert "tanist work --group NAME [OPTIONS] TOPIC" in page("tanist-work")


def test_a_folder_that_cannot_be_written_is_named(prefix, tmp_path):
    (tmp_path / "man/man1/tanistd.1").mkdir(parents=True)
    refused = attempt(prefix / "bin/tanistd", "--write-manuals", tmp_path)
    assert refused.returncode == 1 and "man1/tanistd.1: Is a directory" in refused.stderr


def test_bash_offers_every_flag_and_subcommand(prefix, commands):
    for command, help in commands.items():
        script = f"""source "$0"; read -r _ _ function _ < <(complete -p {command[0]})
            for word in - ''; do
              COMP_WORDS=("$@" "$word") COMP_CWORD=$#
              "$function" "$1" "$word" 2>/dev/null; echo "${{COMPREPLY[*]}}"
            done"""
        flags, names = run("bash", "-c", script, prefix / "share/bash-completion/completions"
                           / command[0], *command).splitlines()
        assert (flags.split(), names.split()) == (flags_in(help), subcommands_in(help))


def type_into(shell, setup, line, folder):
    """The words of the line once Tab has been pressed at its end, in a real terminal."""
    report = "; ".join(f"{name}() {{ echo \"<{name} $*>\"; }}" for name in PROGRAMS)
    terminal, other_end = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": folder, "TERM": "dumb"}
    with subprocess.Popen(["setsid", "--ctty", *shell], cwd=folder, env=environment,
                          stdin=other_end, stdout=other_end, stderr=other_end) as child:
        def await_text(pattern):
            shown = ""
            while not (found := re.search(pattern, shown)):
                assert select.select([terminal], [], [], 30)[0], shown
                shown += os.read(terminal, 4096).decode()
            return found

        try:
            os.write(terminal, f"{setup}; {report}; PS1=ready$((1 + 1))\n".encode())
            await_text("ready2")
            os.write(terminal, f"{line}\t\n".encode())
            return await_text(r"<(tanist.*)>")[1]
        finally:
            child.kill()
            os.close(terminal)
            os.close(other_end)


def complete_in_bash(share, line, folder):
    setup = f"source {share}/bash-completion/completions/{line.split()[0]}"
    return type_into(["bash", "--norc"], setup, line, folder)


def complete_in_zsh(share, line, folder):
    setup = f"fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D"
    return type_into(["zsh", "--no-rcs"], setup, line, folder)


def complete_in_fish(share, line, folder):
    script = f"source {share}/fish/vendor_completions.d/{line.split()[0]}.fish; complete -C $argv"
    offers = run("fish", "--no-config", "-c", script, line, cwd=folder, HOME=folder / "home")
    words = [offer.partition("\t")[0] for offer in offers.splitlines()]
    return f"{line.rpartition(' ')[0]} {words[0]}" if len(words) == 1 else line


@pytest.mark.parametrize("line, completed", [
    ("tanist hist", "tanist history"),
    ("tanist topic se", "tanist topic set"),
    ("tanist topic set sports --keep-f", "tanist topic set sports --keep-for"),
    ("tanist pub status --gapl", "tanist pub status --gapless"),
    ("tanist pub sports --ack no", "tanist pub sports --ack none"),
    ("tanist pub sports --ack=no", "tanist pub sports --ack=none"),
    ("tanist pub -z host:2181 --key-file my", "tanist pub -z host:2181 --key-file my.key"),
    ("tanist pub my", "tanist pub my"),  # A topic is no file.
    ("tanistd --data-dir da", "tanistd --data-dir data"),
    ("tanistd verify da", "tanistd verify data"),
    ("tanist-cluster up --deta", "tanist-cluster up --detach")])
@pytest.mark.parametrize("shell, complete", [
    ("bash", complete_in_bash), ("zsh", complete_in_zsh), ("fish", complete_in_fish)],
    ids=["bash", "zsh", "fish"])
def test_a_shell_completes(prefix, tmp_path, shell, complete, line, completed):
    require(shell)
    (tmp_path / "data").mkdir()
    (tmp_path / "data.txt").touch()
    (tmp_path / "my.key").touch()
    assert complete(prefix / "share", line, tmp_path).rstrip("/") == completed

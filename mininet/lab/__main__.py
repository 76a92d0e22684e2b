import sys
from pathlib import Path

from . import LabError, machine, options


def work(settings: options.Settings, scratch: Path) -> int:
    # These need Mininet and matplotlib, which may have been installed a moment ago.
    from . import experiments, shell

    if settings.experiment == "shell":
        return shell.run(settings, scratch)
    return experiments.run(settings, scratch)


def guarded_work(settings: options.Settings, scratch: Path) -> int:
    try:
        return work(settings, scratch)
    except (LabError, OSError) as error:
        return complain(error)
    except KeyboardInterrupt:
        print("mininet/run: interrupted", file=sys.stderr)
        return 130


def complain(error: Exception) -> int:
    print(f"mininet/run: {error}", file=sys.stderr)
    return error.exit_code if isinstance(error, LabError) else 1


def main() -> int:
    try:
        settings = options.parse(sys.argv[1:])
        machine.prepare()
        return machine.isolated(lambda scratch: guarded_work(settings, scratch))
    except (LabError, OSError) as error:
        return complain(error)
    except KeyboardInterrupt:
        return 130


sys.exit(main())

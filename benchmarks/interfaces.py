"""Start-up, each method through each interface, the cost of a look, and studies.

DAGSCORE_BASELINE may name the Python of another installation, whose first commands are timed too.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import yaml

import dagscore as ds
from harness import FULL, ONE_THREAD, ROOT, get_data_directory, print_table, run_sections, time_call

GRAPHS = {"null": "X1 -> X2 -> X3", "direct": "X1 -> X2 -> X3; X1 -> X3"}
METHODS = {
    "compare": ({"graphs": GRAPHS}, list(GRAPHS.values())),
    "monitor": ({"graphs": GRAPHS}, list(GRAPHS.values())),
    "direction": ({"x": "X1", "y": "X2"}, ["X1", "X2"]),
    "learn": ({}, []),
    "posterior": ({}, []),
}


def time_process(*arguments, **environment):
    """Return the wall time and peak megabytes of one Python process."""
    started = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        env=os.environ | environment,
    )
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def time_command(*arguments, **environment):
    return time_process("-m", "dagscore", *arguments, **environment)


def measure_startup():
    help_seconds = min(time_command("--help")[0] for _ in range(5))
    import_seconds = min(time_process("-c", "import pgmpy.base")[0] for _ in range(3))
    print_table(
        "Start-up",
        [
            {
                "dagscore --help s": help_seconds,
                "import pgmpy.base s": import_seconds,
                "ratio": help_seconds / import_seconds,
            }
        ],
    )


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_first_commands(directory):
    """Time each command with an empty compilation cache of its own, and then again."""
    if not (data_directory := get_data_directory()):
        return
    file, rows = data_directory.resolve() / "classic" / "marks.csv", []
    pythons = {"current": sys.executable, "baseline": os.environ.get("DAGSCORE_BASELINE")}
    for kind, arguments in {"learn": [], "posterior": [], "direction": ["MECH", "VECT"]}.items():
        rows.append({"command": kind})
        for label, python in pythons.items():
            environment = (
                os.environ | ONE_THREAD | {"NUMBA_CACHE_DIR": str(directory / label / kind)}
            )
            if label == "baseline":
                environment.pop("PYTHONPATH", None)
            command = [python, "-m", "dagscore", kind, file, *arguments]
            run_command = partial(
                subprocess.run,
                command,
                env=environment,
                cwd=directory,
                check=True,
                capture_output=True,
            )
            for call in ("first", "later") if python else ():
                rows[-1][f"{label}, {call}"] = time_call(run_command, clock=get_child_cpu_seconds)[
                    0
                ]
    total = {key: sum(row[key] for row in rows) for key in list(rows[0])[1:]}
    print_table("Commands on marks.csv (CPU seconds)", [*rows, {"command": "sum", **total}])


def time_interfaces(directory):
    rows = []
    for p, n in [(8, 300), (30, 20_000)] if FULL else [(8, 300)]:
        data, file = ds.simulate(variables=p, n=n, seed=901), directory / f"{p}.csv"
        data.to_csv(file, index=False)
        for kind, (settings, cli_arguments) in METHODS.items():
            cache = {"NUMBA_CACHE_DIR": str(directory / f"cache-{kind}-{p}")}
            experiment = directory / f"{kind}-{p}.yaml"
            content = {"format": 1, "kind": kind, "data": file.name, **settings}
            experiment.write_text(yaml.safe_dump(content))
            call, arguments = getattr(ds, kind), (data, *settings.values())
            rows.append(
                {
                    "method": kind,
                    "variables, rows": f"{p}, {n:,}",
                    "Python s": time_call(call, *arguments, repeats=2, clock=time.perf_counter)[0],
                    "first command s": time_command(kind, file, *cli_arguments, **cache)[0],
                    "command s": time_command(kind, file, *cli_arguments, **cache)[0],
                    "YAML with report s": time_command(
                        "run", experiment, "--out", directory / experiment.stem, **cache
                    )[0],
                }
            )
    print_table("Each interface (wall seconds; the first command compiles)", rows)


def time_monitor_looks():
    rows = []
    for initial_rows in (100, 1_000_000):
        model, times = ds.random_model(variables=3), []

        def iter_batches(model=model, initial_rows=initial_rows, times=times):
            for batch in model.batches([initial_rows, *[10] * 300]):
                yield batch
                times.append(time.process_time())

        ds.monitor(iter_batches(), GRAPHS, thresholds=(0, 1))
        rows.append(
            {
                "rows already seen": f"{initial_rows:,}",
                "ms per look": 1000 * (times[-1] - times[0]) / 300,
            }
        )
    print_table("The cost of a look", rows)


def time_studies(directory):
    rows = []
    for replicates in (1000, 10_000, 100_000) if FULL else (1000, 10_000):
        study = {"format": 1, "kind": "compare", "graphs": GRAPHS, "replicates": replicates}
        file = directory / f"study-{replicates}.yaml"
        file.write_text(yaml.safe_dump({**study, "simulate": {"graph": GRAPHS["null"], "n": 100}}))
        seconds, megabytes = time_command(
            "run", file, "--out", directory / file.stem, "--workers", 1
        )
        rows.append({"replicates": f"{replicates:,}", "seconds": seconds, "peak MB": megabytes})
    print_table("A cheap comparison, on one core", rows)
    file = ROOT / "experiments" / "path-direction.yaml"
    serial_seconds, parallel_seconds = (
        time_command("run", file, "--out", directory / f"w{n}", "--workers", n)[0] for n in (1, 2)
    )
    print_table(
        "path-direction.yaml",
        [
            {
                "one worker s": serial_seconds,
                "two workers s": parallel_seconds,
                "ratio": serial_seconds / parallel_seconds,
            }
        ],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        run_sections(
            startup=measure_startup,
            first=partial(time_first_commands, directory),
            interfaces=partial(time_interfaces, directory),
            looks=time_monitor_looks,
            studies=partial(time_studies, directory),
        )

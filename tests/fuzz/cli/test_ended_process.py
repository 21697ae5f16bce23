"""A user's code that ends its process never leaves a command green. All of it is planted."""

import os
import signal
import sys

import psutil
import pytest
from driving import execute, is_gone, shapefuzz, started, summary, wait_until
from planted_numpy import plant

SHORT = "--family edge --seed 1 --jobs 1 --cases 3"
IMPORTS = "import atexit, ctypes, os, signal, sys, threading, time\n"
KERNEL = """import os, shapefuzz

def reference(x):
    if {when}:
        os._exit(0)
    return x.abs()

mine = shapefuzz.kernel(reference=reference, inputs={{"x": "n"}}, dtypes=["float32"])(abs)
"""


def on_import(folder, source, **faults):
    spec = plant(folder, **faults)
    with (folder / "planted.py").open("a") as module:
        module.write(IMPORTS + source)
    return spec


@pytest.mark.parametrize(
    ("source", "how"),
    [
        ("os._exit(0)", "exit status 0"),
        ("ctypes.CDLL(None).exit(1)", "exit status 1"),
        ("ctypes.string_at(0)", "signal 11"),
    ],
)
def test_a_module_that_ends_the_process_is_wrong_input(tmp_path, source, how):
    done = shapefuzz(tmp_path, f"run {SHORT} --oracle", on_import(tmp_path, source), status=2)
    assert f"planted:NUMPY: importing it ended the process with {how}" in done.stderr


def test_a_night_replaces_the_green_reports_of_the_last(tmp_path):
    night = f"nightly {SHORT} --no-shipped --oracle {plant(tmp_path)}"
    shapefuzz(tmp_path, night, status=0)
    on_import(tmp_path, "os._exit(0)")
    shapefuzz(tmp_path, night, status=2)
    assert "importing it ended the process" in summary(tmp_path)["problem"]


def test_a_thread_of_a_module_that_ends_the_night_is_named(tmp_path):
    source = """
def leave():
    while not os.path.exists("began"):
        time.sleep(0.01)
    os._exit(0)
threading.Thread(target=leave).start()
"""
    spec = on_import(tmp_path, source, start="open('began', 'w').close()")
    shapefuzz(tmp_path, f"nightly --time 1m --jobs 1 --no-shipped --oracle {spec}", status=125)
    assert "it had imported oracle planted:NUMPY" in summary(tmp_path)["problem"]


def test_an_exit_handler_hides_no_finding(tmp_path):
    spec = on_import(tmp_path, "atexit.register(os._exit, 0)", ops=["neg"], neg="return a + 1")
    shapefuzz(tmp_path, f"run {SHORT} --oracle {spec}", status=1)


@pytest.mark.parametrize(
    ("source", "words"),
    [("os._exit(0)", "exit status 0"), ("raise SystemExit(0)", "SystemExit: 0")],
)
def test_a_start_that_ends_its_worker_cannot_run(tmp_path, source, words):
    spec = plant(tmp_path, start=source)
    assert words in shapefuzz(tmp_path, f"run {SHORT} --oracle {spec}", status=125).stderr


def test_a_runtime_whose_import_ends_the_nursery_cannot_run(tmp_path, monkeypatch):
    spec, runtime = plant(tmp_path), tmp_path / "planted_runtime.py"
    runtime.write_text(f"import leaves\n{runtime.read_text()}")
    (tmp_path / "leaves.py").write_text(f"{IMPORTS}ctypes.string_at(0)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    assert "signal 11" in shapefuzz(tmp_path, f"run {SHORT} --oracle {spec}", status=125).stderr


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, -signal.SIGTERM),
        (os.kill, signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_a_signal_during_an_import_is_not_put_down_to_the_module(tmp_path, send, number, status):
    spec = on_import(tmp_path, "print('importing', flush=True); time.sleep(600)")
    with started(tmp_path, f"run --oracle {spec}") as process:
        process.stdout.readline()
        children = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, number)
        output = process.stdout.read()
    assert process.returncode == status and "Traceback" not in output and "ended" not in output
    wait_until(lambda: all(map(is_gone, children)), 30)


def test_a_kernels_file_that_ends_the_process_is_wrong_input(tmp_path):
    (tmp_path / "mine.py").write_text("import os; os._exit(0)")
    done = shapefuzz(tmp_path, "run --kernel mine.py", status=2)
    assert "mine.py: importing it ended the process" in done.stderr


@pytest.mark.slow
def test_a_reference_that_ends_its_process_at_a_later_size_stops_the_run(tmp_path):
    (tmp_path / "mine.py").write_text(KERNEL.format(when="len(x) > 30"))
    done = shapefuzz(tmp_path, "run --kernel mine.py --seed 1 --jobs 1 --cases 200", status=125)
    assert "reference ended its process with exit status 0" in done.stderr
    assert "reference ended its process" in summary(tmp_path)["problem"]


def test_a_reference_that_ends_its_process_fails_under_pytest(tmp_path):
    (tmp_path / "test_mine.py").write_text(KERNEL.format(when="True"))
    done = execute([sys.executable, "-m", "pytest", "test_mine.py"], tmp_path)
    assert done.returncode == 1 and "reference ended its process with exit status 0" in done.stdout

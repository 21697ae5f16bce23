"""What a folder holds after several runs, and what the history can give back."""

import json
import re
import shutil
import sqlite3
from dataclasses import replace

import pytest
from report_samples import entry, run_with

from shapefuzz.regressions import store
from shapefuzz.reports.model.history import History
from shapefuzz.reports.publish import publish, publish_failed_start, republish

SCRIPT = "import sys\nprint(1)\nsys.exit(1)\n"


@pytest.fixture
def history(tmp_path):
    with History(tmp_path / "history.sqlite") as history:
        yield history


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def record(history, out):
    def record(*entries, **changes):
        run = run_with(*entries, **changes)
        run.number = history.begin(run, {})
        history.observe(run.number, run.entries)
        history.save(run.number, run)
        path = publish(run, out, history)
        if run.completed:
            history.complete(run.number)
        return path

    return record


def findings(out):
    listed = json.loads((out / "summary.json").read_text())["findings"]
    return {found["id"]: (found["status"], found["outcome"]) for found in listed}


def on_page(path):
    return re.findall('<tbody id="(.*?)"', path.read_text())


def linked(path):
    addresses = re.findall(r'href="([^"#]*\.html)"', path.read_text())
    return {(path.parent / address).resolve() for address in addresses}


def test_a_short_run_leaves_the_nights_page_alone(record, out):
    assert record(entry("before"), command="run") == out / "report.html"
    night = record(entry("nights"))
    short = record(entry("runs"), command="run")
    assert (night.name, on_page(night), on_page(short)) == ("report.html", ["nights"], ["runs"])
    assert linked(short) == {night}
    assert list(findings(out)) == ["runs"]


def test_earlier_nights_are_linked_and_can_be_rebuilt_from_the_history_alone(record, history, out):
    for name in "first", "second", "third":
        record(entry(name))
    record(entry("runs"), command="run")
    kept = {path: path.read_text() for path in out.rglob("*.html")}
    assert [on_page(path) for path in sorted(linked(out / "report.html"))] == [
        ["first"],
        ["second"],
    ]
    assert all(target.is_file() for path in kept for target in linked(path))
    shutil.rmtree(out)
    assert republish(history, out) == out / "run.html"
    assert {path: on_page(path) for path in out.rglob("*.html")} == {
        path: re.findall('<tbody id="(.*?)"', text) for path, text in kept.items()
    }


def test_a_night_whose_earlier_pages_are_elsewhere_says_how_to_get_them(record, out):
    record()
    shutil.rmtree(out)
    path = record()
    assert linked(path) == set()
    assert f"shapefuzz report --out {out}</code> writes the pages" in path.read_text()


def test_a_night_that_fails_shows_what_is_still_unfixed(record, history, out):
    record(entry("mended"), entry("lingering"), entry("stored", "known"))
    record(entry("mended", "fixed"), entry("lingering", "open"), entry("stored", "known"))
    unfixed = {"lingering": ("open", "unjudged"), "stored": ("known", "unjudged")}
    record(entry("unreported"), completed=False, problem="the GPU is gone")
    assert findings(out) == unfixed | {"unreported": ("new", "failed")}
    record(completed=False, problem="the GPU is gone")
    unfixed["unreported"] = "new", "unjudged"
    assert findings(out) == unfixed
    republish(history, out)
    assert findings(out) == unfixed
    assert history.nights("nightly", 4)[-1].statuses == {"new": 1, "open": 1, "known": 1}


@pytest.mark.parametrize("has_history", [True, False])
def test_a_night_that_never_began_replaces_the_good_news(record, history, out, has_history):
    record(entry("lingering", "open"))
    publish_failed_start("no such key", out, history.path if has_history else out / "summary.md")
    for name in "summary.md", "report.html", "junit.xml", "summary.json":
        text = (out / name).read_text()
        assert "no such key" in text
        assert "Nothing new" not in text
    assert list(findings(out)) == ["lingering"] * has_history
    assert [on_page(path) for path in out.glob("nights/*")] == [["lingering"]]


def test_a_night_that_fails_shows_the_bisection_of_the_day_before(record, out):
    record(entry("a"))
    store.save_finding(out, entry("a", bisection=("Node: it is y0.",)).finding, "")
    assert "Node: it is y0." in record(completed=False, problem="no").read_text()


def test_the_history_keeps_why_a_finding_was_not_judged(record, history, out):
    record(replace(entry("a", "open"), outcome="unjudged", unjudged_because="no such kernel"))
    shutil.rmtree(out)
    assert "no such kernel" in republish(history, out).read_text()


@pytest.mark.parametrize("name", ["case.json", "repro.py"])
@pytest.mark.parametrize("length", [0, 11, 17])  # in the script, 11 is the end of a line
def test_a_truncated_file_is_rebuilt(record, history, out, name, length):
    record(entry("a", text=SCRIPT))
    republish(history, out)
    path = out / "findings" / "a" / name
    whole = path.read_text()
    path.write_text(whole[:length])
    republish(history, out)
    assert path.read_text() == whole
    aside = [damaged.read_text() for damaged in path.parent.glob("*.damaged")]
    assert aside == [whole[:length]] * bool(length)


def test_a_file_that_someone_has_worked_on_is_left_alone(record, history, out):
    record(entry("a", text=SCRIPT))
    republish(history, out)
    edited = {}
    for path in (out / "findings" / "a").iterdir():
        edited[path] = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
        path.write_bytes(edited[path])
    republish(history, out)
    assert {path: path.read_bytes() for path in (out / "findings" / "a").iterdir()} == edited


def test_a_history_is_new_until_it_holds_a_run(record, history):
    assert history.is_new
    with History(history.path) as again:
        assert again.is_new
    record()
    with History(history.path) as again:
        assert not again.is_new


def test_the_history_asks_for_nothing_that_sqlite_3_34_may_lack(monkeypatch, request, out):
    statements, connect = [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    record = request.getfixturevalue("record")
    record(entry("a"))
    record(completed=False)
    republish(request.getfixturevalue("history"), out)
    newer = (
        r"RETURNING|STRICT|MATERIALIZED|DROP COLUMN|(RIGHT|FULL) JOIN|DISTINCT FROM|->|json_\w+\("
    )
    assert len(statements) > 20
    assert [text for text in statements if re.search(newer, re.sub("'.*'", "", text))] == []

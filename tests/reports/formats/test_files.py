"""What the files of a run say, and that they stay well formed whatever a library says."""

import json
import re
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from driving import ROOT
from markdown_it import MarkdownIt
from report_samples import (
    ENVIRONMENT,
    MARKUP,
    crowded,
    entry,
    full_of_markup,
    one_of_each_status,
    run_with,
    tool,
)

from shapefuzz.engine.graph import casefile
from shapefuzz.regressions.text import printable
from shapefuzz.reports.advice import DEFAULT_OUT, next_steps
from shapefuzz.reports.formats.bug_report import bug_report
from shapefuzz.reports.formats.junit import junit
from shapefuzz.reports.formats.step_summary import step_summary
from shapefuzz.reports.formats.summary import summary
from shapefuzz.reports.html.page import page
from shapefuzz.reports.model.run import Silenced
from shapefuzz.reports.model.tally import Tally
from shapefuzz.reports.publish import publish

markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def outcomes(run):
    tests = ElementTree.fromstring(junit(run, DEFAULT_OUT)).iter("testcase")
    return {t.get("name"): "".join(e.tag for e in t if e.tag != "system-out") for t in tests}


def fenced(text):
    return [token.content for token in markdown.parse(text) if token.type == "fence"]


def test_only_news_fails_in_junit():
    run = one_of_each_status()
    run.left_out = {"torch:cuda": "no GPU"}
    assert outcomes(run) == {
        **dict.fromkeys(("completed", "onnxruntime", "mended"), ""),
        **dict.fromkeys(("back", "fresh"), "failure"),
        **dict.fromkeys(("lingering", "stored", "torch:cuda"), "skipped"),
    }
    totals = ElementTree.fromstring(junit(run, DEFAULT_OUT)).find("testsuite").attrib
    assert [totals[key] for key in ("tests", "failures", "errors", "skipped")] == list("8203")


def test_junits_root_has_only_what_the_schema_allows():
    root = ElementTree.fromstring(junit(one_of_each_status(), DEFAULT_OUT))
    assert set(root.attrib) == {"name", "time", "tests", "failures", "errors"}


def test_what_was_hidden_or_not_judged_is_told_in_every_format():
    unjudged = {"outcome": "unjudged", "unjudged_because": "no such kernel"}
    run = run_with(
        replace(entry("mended", "fixed"), **unjudged),
        notices=["This night starts a history."],
        silenced=[Silenced("op=matmul", "nobody has empty ones", 3, 41)],
        unjudged={"plain": "the dtype is gone"},
    )
    words = "starts a history", "op=matmul", "nobody has empty", "41", "is gone", "no such kernel"
    for render in page, junit, step_summary, lambda run, out: json.dumps(summary(run)):
        text = render(run, DEFAULT_OUT)
        assert [word for word in words if word not in text] == []
    assert {outcomes(run)[name] for name in ("mended", "plain", "op=matmul")} == {"skipped"}


def test_news_is_described_even_if_an_old_finding_outranks_it():
    run = run_with(entry("old", "known", kind="crash"), entry("refused", kind="error"))
    text = step_summary(run, DEFAULT_OUT)
    assert "### New: Valid case refused" in text
    assert re.findall(r"^- \*\*(\w+)", text, re.MULTILINE) == ["known"]
    assert re.findall('<article data-finding="(.*)"', page(run, DEFAULT_OUT)) == ["refused"]
    assert [found["severity"] for found in summary(run)["findings"]] == ["high", "low"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"problem": "the GPU is gone"}, "the GPU is gone"),
        ({"signal": 2}, "It was interrupted."),
        ({}, "It was killed, or is still going."),
    ],
)
def test_a_run_that_did_not_complete_is_never_green(changes, words):
    run = run_with(completed=False, **changes)
    assert outcomes(run)["completed"] == "error"
    for render in page, junit, step_summary:
        assert words in render(run, DEFAULT_OUT)
        assert "Nothing new" not in render(run, DEFAULT_OUT)
    assert '<h1 class="good">' not in page(run, DEFAULT_OUT)


def test_a_run_that_failed_before_its_first_case_has_all_its_files(tmp_path):
    publish(run_with(completed=False, problem="no", environments={}, tally=Tally()), tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"report.html", "summary.json", "summary.md", "junit.xml"}


def test_the_summary_describes_news_and_lists_the_rest():
    text = step_summary(one_of_each_status(), DEFAULT_OUT)
    assert re.findall("^#+ (.*)", text, re.MULTILINE) == [
        "shapefuzz: 1 regressed and 1 new findings",
        "Regressed: Wrong values in sin",
        "New: Wrong values in neg → exp",
        "Other findings",
        "Oracles",
        "Coverage",
    ]
    assert "shapefuzz replay fresh\n" in fenced(text)
    assert "**known**, high, `stored`: Wrong values in abs. filed upstream." in text


def test_the_summary_fits_githubs_limit_however_much_is_said():
    long = "\U0001f600" * 5000
    entries = [entry(f"f{i}", message=long, remarks=(long,) * 100) for i in range(12)]
    text = step_summary(run_with(*entries), DEFAULT_OUT)
    assert len(text.encode()) < 2**20
    assert text.startswith("## shapefuzz: 12 new findings")
    assert text.endswith("The rest is in the report.\n")


def test_markup_stays_text_in_junit(tmp_path):
    publish(full_of_markup(), tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert root.find(".//planted") is None
    assert root.find(".//error").text == printable(MARKUP)
    assert printable(MARKUP) in root.find(".//failure").text


def test_markup_stays_text_in_markdown():
    run = full_of_markup()
    for text in step_summary(run, DEFAULT_OUT), *map(bug_report, run.entries):
        html = markdown.render(text)
        assert not re.search(r"<(planted|img|a |h1|em|/script|!--)|<strong>planted", html)
        assert html.count("</details>") == html.count("<details>")
        assert printable(MARKUP) + "\n" in fenced(text)
        assert text.replace("\n", "").isprintable()


def test_a_bug_report_holds_the_reproducer_or_else_the_case():
    with_script, without = entry("a", text="print('```')\n"), entry("b", text="")
    assert fenced(bug_report(with_script))[-1] == with_script.reproducer
    case = casefile.from_json(json.loads(fenced(bug_report(without))[-1]))
    assert case == without.finding.case


def test_commands_name_what_a_finding_does_not_store():
    label = "torch:compile,backend=mine:backend"
    found = entry("a", oracle=label)
    run = run_with(found, environments={label: ENVIRONMENT}, interpreters={label: "/opt/python"})
    assert next_steps(run, found, Path("my out"))[0].command == (
        f"shapefuzz replay a --oracle {label} --python /opt/python --out 'my out'"
    )
    assert next_steps(run_with(found), found, DEFAULT_OUT)[0].command == "shapefuzz replay a"


def test_commands_have_no_blank_to_fill_in_and_lead_to_the_runs_files():
    found = entry("a", "regressed", environment=ENVIRONMENT)
    run = run_with(found, config="ci/night.toml", places={"--regressions": "kept"})
    places = " --config ci/night.toml --out .shapefuzz --regressions kept"
    assert [step.command for step in next_steps(run, found, DEFAULT_OUT)] == [
        f"shapefuzz {words}{places}"
        for words in (
            "replay a",
            "bisect a",
            "bisect a --releases onnxruntime",
            "promote a --known",
        )
    ]


def with_counts(run, **counts):
    return replace(run, tally=replace(run.tally, **counts))


def eager(run, family):
    return with_counts(
        replace(run, environments={"torch": ENVIRONMENT}), families=Counter([family])
    )


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        ("Eager torch has no declared dims", lambda run: eager(run, "dynamic")),
        ("compared at probes", lambda run: with_counts(run, probed=1)),
        ("Replays of stored cases: 2 agree", lambda r: with_counts(r, replays=Counter(agree=2))),
        ("no bfloat16", lambda r: with_counts(r, reasons=Counter([("a", "b", "no bfloat16")]))),
        ("Allowances", lambda r: with_counts(r, allowances=Counter([("a", "b", "c", 2, 0, "d")]))),
        ("Left out: no GPU", lambda run: replace(run, left_out={"torch:cuda": "no GPU"})),
        ("no time to explain", lambda run: replace(run, untriaged=[("torch", "value", "g1")])),
        ("Trends over 3 nights", lambda run: one_of_each_status()),
        ("Fixed since the run before", lambda run: one_of_each_status()),
        ("could not judge", lambda run: run_with(replace(entry("a"), outcome="unjudged"))),
        ("<h3>Bisection", lambda run: run_with(entry("a", bisection=("Release: 1.2.",)))),
        ("agrees with the engine", lambda run: run_with(entry("a", elsewhere={"tvm": "agree"}))),
        ("Fixed in 1.27.0.", lambda run: run_with(entry("a", fixed_in="1.27.0"))),
        ("same cause as b.", lambda run: run_with(entry("a", same_as="b"))),
        ("Upstream intends", lambda run: run_with(entry("a", intended=True))),
        ("shapefuzz show", lambda run: run_with(entry("a", seed="g1-edge-0a-1"))),
    ],
)
def test_the_page_says_a_thing_only_where_it_applies(words, changed):
    plain = eager(run_with(entry("a")), "edge")
    assert words not in page(plain, DEFAULT_OUT)
    assert words in page(changed(plain), DEFAULT_OUT)


def test_a_thousand_findings_take_under_10_mb():
    run = crowded(1000)
    assert min(len(e.reproducer) for e in run.entries) > 4000
    html = page(run, DEFAULT_OUT)
    assert html.count('class="graph"') == html.count('class="grid"') == 1000
    assert len(html.encode()) < 10_000_000


def test_every_key_of_the_json_summary_is_documented():
    data, manual = summary(one_of_each_status()), (ROOT / "docs/reports.md").read_text()
    keys = [*data, *data["findings"][0], *data["oracles"]["onnxruntime"]]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_the_example_workflow_passes_actionlint():
    command = [tool("actionlint"), ROOT / "examples/shapefuzz-nightly.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

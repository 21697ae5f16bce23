"""report.html, driven in headless Chromium as a file."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from report_samples import (
    MARKUP,
    chain,
    entry,
    full_of_markup,
    one_of_each_status,
    run_with,
    tangle,
    tool,
)

from shapefuzz.oracles.judging.verdict import Difference, Verdict
from shapefuzz.regressions.text import printable
from shapefuzz.reports.formats.bug_report import bug_report
from shapefuzz.reports.html.page import page as rendered
from shapefuzz.reports.model.run import Silenced

QUIET = "gpu quic background-networking component-update sync"
EVERY = ["back", "fresh", "lingering", "stored", "mended"]
expect.set_options(timeout=60_000)  # the machine may be busy


@pytest.fixture(scope="module")
def browser():
    path, flags = tool("chromium"), [f"--disable-{name}" for name in QUIET.split()]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*flags, "--no-first-run"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a run's report. The test fails if the page logs anything or asks for anything."""
    report, complaints, contexts = tmp_path / "report.html", [], []

    def note_request(request):
        if request.url.partition("#")[0] != report.as_uri():
            complaints.append(request.url)

    def visit(run, fragment="", **options):
        report.write_text(rendered(run, Path(".shapefuzz")), encoding="utf-8")
        permissions = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(permissions=permissions, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", note_request)
        page.goto(report.as_uri() + fragment)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []


def shown(page):
    return page.locator(".findings > tbody:visible").evaluate_all("rows => rows.map(r => r.id)")


def copied(page, within, what):
    page.locator(within).get_by_role("button", name=f"Copy {what}").click()
    expect(page.locator(".toast")).to_have_text(f"Copied the {what}")
    return page.evaluate("navigator.clipboard.readText()")


def test_search_and_filters_narrow_the_table(visit):
    page = visit(one_of_each_status())
    assert shown(page) == EVERY
    search = page.get_by_role("searchbox")
    matches = {
        "sigsegv": ["lingering"],
        "EXP neg": ["fresh"],
        "filed upstream": ["stored"],
        "g1-edge-0a": ["fresh"],
        "float32": EVERY,
        "(no such thing": [],
    }
    for words, names in matches.items():
        search.fill(words)
        assert shown(page) == names
    assert page.get_by_text("No finding matches.").is_visible()
    search.fill("")
    page.get_by_label("Filter by oracle").select_option("torch")
    assert shown(page) == ["back", "lingering"]
    page.get_by_label("Filter by kind").select_option("crash")
    assert shown(page) == ["lingering"]
    assert page.locator("search output").inner_text() == "1 of 5"
    page.get_by_label("Filter by status").select_option("new")
    assert shown(page) == []
    page.get_by_role("link", name="1 known").click()
    assert shown(page) == ["stored"]


def test_headings_sort_the_table_both_ways(visit):
    page = visit(one_of_each_status())
    by_hits = ["stored", "fresh", "lingering", "back", "mended"]
    orders = [
        ("Hits", by_hits),
        ("Hits", by_hits[::-1]),
        ("First seen", ["fresh", "lingering", "back", "mended", "stored"]),
        ("Oracle", ["fresh", "stored", "mended", "back", "lingering"]),
        ("Kind", ["lingering", "back", "fresh", "stored", "mended"]),
        ("Finding", ["lingering", "stored", "mended", "fresh", "back"]),
        ("Status", EVERY),
        ("Severity", EVERY),
    ]
    for heading, names in orders:
        page.locator(".findings > thead").get_by_role("button", name=heading).click()
        assert shown(page) == names


def test_buttons_copy_the_reproducer_the_command_and_the_bug_report(visit):
    run = one_of_each_status()
    fresh = run.entries[3]
    fresh.reproducer = 'if True:\n\tprint("</script> é")\n'
    page = visit(run, "#stored")
    card = "article[data-finding=fresh]"
    assert copied(page, card, "reproducer") == fresh.reproducer
    assert copied(page, card, "replay command") == "shapefuzz replay fresh"
    assert copied(page, card, "bug report") == bug_report(fresh)
    assert copied(page, "#stored", "replay command") == "shapefuzz replay stored"
    assert copied(page, card, "link") == page.url.replace("#stored", "#fresh")
    assert page.locator("#stored [data-copy=reproducer]").count() == 0
    page.evaluate("navigator.clipboard.writeText = undefined")  # as over plain HTTP
    assert copied(page, card, "reproducer") == fresh.reproducer


def test_a_link_to_a_finding_opens_it_even_when_it_is_filtered_out(visit):
    page = visit(one_of_each_status())
    graph = page.locator("#fresh .graph")
    assert not graph.is_visible()
    page.get_by_role("searchbox").fill("sigsegv")
    page.locator(".news").get_by_role("link", name="neg → exp").click()
    assert graph.is_visible()
    assert graph.locator(".failing text").first.text_content() == "y1 = exp"
    page.locator("#fresh summary").click()
    expect(page.locator("#fresh .reproducer pre")).to_have_text("print(1)")
    page.locator("#fresh .brief a").press("Enter")
    assert not graph.is_visible()


def state(page):
    opened = page.locator(".expanded").evaluate_all("rows => rows.map(r => r.id)")
    return page.url.partition("#")[2], shown(page), opened


def test_the_address_follows_the_page_and_back_retraces_it(visit):
    page = visit(one_of_each_status())
    steps = [
        lambda: page.get_by_label("Filter by oracle").select_option("torch"),
        page.locator("#back .brief").click,
        page.locator("#lingering .brief").click,
        page.locator(".findings > thead").get_by_role("button", name="Hits").click,
        lambda: page.get_by_role("searchbox").press_sequentially("sin"),
    ]
    states = [state(page)]
    for step in steps:
        step()
        states.append(state(page))
    assert states == [
        ("", EVERY, []),
        (":findings?oracle=torch", ["back", "lingering"], []),
        ("back?oracle=torch", ["back", "lingering"], ["back"]),
        ("lingering?oracle=torch", ["back", "lingering"], ["lingering"]),
        ("lingering?oracle=torch&sort=-hits", ["lingering", "back"], ["lingering"]),
        (":findings?oracle=torch&sort=-hits&q=sin", ["back"], []),
    ]
    page.reload()
    assert state(page) == states.pop()
    assert page.get_by_role("searchbox").input_value() == "sin"
    while states:
        page.go_back()
        assert state(page) == states.pop()
    assert page.get_by_label("Filter by oracle").input_value() == ""


@pytest.mark.parametrize("run", [run_with(), one_of_each_status()], ids=["quiet", "busy"])
def test_a_link_to_a_finding_that_is_not_there_says_so(visit, run):
    page = visit(run, "#<b>gone%zz?kind=timeout&sort=constructor")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text("has no finding %3Cb%3Egone%zz")
    expect(alert).to_be_in_viewport()
    page.get_by_role("link", name="Oracles").click()
    expect(alert).to_be_hidden()


def test_an_ops_name_finds_that_op_and_no_longer_word(visit):
    wrong = {"message": "y0 is 1, expected 2"}
    page = visit(
        run_with(*(entry(op, case=chain([op]), **wrong) for op in ("exp", "expm1", "abs")))
    )
    for words, names in {"exp": ["exp"], "expm": ["expm1"], "expec abs": ["abs"]}.items():
        page.get_by_role("searchbox").fill(words)
        assert shown(page) == names


def test_findings_can_be_read_without_scripts(visit):
    page = visit(one_of_each_status(), "#lingering", java_script_enabled=False)
    assert page.get_by_text("killed by SIGSEGV").is_visible()
    assert not page.get_by_role("searchbox").is_visible()


def test_markup_stays_text(visit):
    page = visit(full_of_markup(), "#first")
    assert page.locator("planted, [onclick], [href^=javascript]").count() == 0
    assert page.locator("script").count() == 2
    assert set(page.locator(".message").all_text_contents()) == {printable(MARKUP)}
    assert page.locator("#first .failing text").first.text_content() == "<planted>`*_|2 = neg"
    assert page.content().replace("\n", "").isprintable()


def test_a_dark_phone_needs_no_sideways_scrolling_and_shows_the_failing_node(visit):
    run = one_of_each_status()
    long = {"message": "x" * 300, "remarks": ("y" * 300,), "oracle": f"torch,device={'z' * 60}"}
    long["differences"] = (Difference("y16[0, 0]", "-1.0000031 to -0.999997", "-0.87499994"),)
    run.tally.count("onnxruntime", Verdict("unsupported", "w" * 300))
    run.notices, run.silenced = ["v" * 300], [Silenced("u" * 300, "t" * 300)]
    run.entries.append(entry("n" * 120, case=tangle(17, 3), node="y16", **long))
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    page = visit(run, f"#{'n' * 120}", **phone)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    actual = page.locator(".expanded .differences").get_by_text("-0.87499994")
    assert actual.bounding_box()["height"] < 30  # a number is not broken over two lines
    box = page.locator(".expanded .failing").bounding_box()
    assert 0 < box["x"] < 360 - box["width"]
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_a_quiet_night_says_so(visit):
    page = visit(run_with())
    assert page.get_by_role("heading", level=1).inner_text() == "Nothing new"

"""What becomes of a hit whose triage the end of a run cuts short. No job or clock takes part."""

import pytest
from driving import case, node, tensor

from shapefuzz.fuzz.campaign.dispatch import Dispatcher
from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.lane import Lane
from shapefuzz.fuzz.campaign.messages import Hit, Triaged
from shapefuzz.fuzz.campaign.schedule import Schedule
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.triage import Conclusion
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.reports.model.run import Entry, Run

TORCH = oracle_from("torch")


def hang(op, size, seed=None):
    graph = case([tensor("x", "int32", [size])], [node("y", op, "x")])
    return Failure(graph, Verdict("timeout", "gave no answer", "y"), seed)


def triaging(*failures, is_regression=False):
    """A lane that has asked for triage, where a hang of `neg` on an empty tensor is open."""
    run = Run(1, {}, ())
    statuses = Statuses([], [Entry(hang("neg", 0).finding(TORCH), "", "")])
    lane = Lane(TORCH, len(failures), [])
    hits = [Hit(i, x, x.sighting(TORCH), is_regression) for i, x in enumerate(failures)]
    lane.resume(len(failures), [], hits)
    grouping = Grouping(run, statuses, Limits(), lambda entry: None)
    dispatcher = Dispatcher(lane, Schedule(None, 10), grouping)
    return run, dispatcher, dispatcher.next_request().task


@pytest.mark.parametrize("replies", [True, False], ids=["cut short", "no reply"])
@pytest.mark.parametrize(
    ("op", "size", "is_new"),
    [("neg", 0, False), ("neg", 1, True), ("abs", 0, True)],
    ids=["in the open one's scope", "without its condition", "in another op"],
)
def test_a_hit_that_triage_did_not_explain_is_red(op, size, is_new, replies):
    run, dispatcher, task = triaging(hang(op, size, "seed"))
    if replies:
        dispatcher.take(task, Triaged(Conclusion()))
    dispatcher.finish()
    assert (len(run.news), len(run.untriaged), run.is_red) == (is_new, not is_new, True)


def test_the_first_of_many_hits_stands_for_the_others_which_are_listed():
    run, dispatcher, _ = triaging(*(hang("abs", size, f"seed-{size}") for size in (1, 2, 3)))
    dispatcher.finish()
    assert [entry.finding.facts.seed for entry in run.news] == ["seed-1"]
    assert [seed for _, _, seed in run.untriaged] == ["seed-2", "seed-3"]


def test_a_failing_regression_is_red_though_it_may_be_an_open_bug():
    run, dispatcher, task = triaging(hang("neg", 0), is_regression=True)
    dispatcher.take(task, Triaged(Conclusion()))
    dispatcher.finish()
    assert [entry.status for entry in run.entries] == ["regressed"]

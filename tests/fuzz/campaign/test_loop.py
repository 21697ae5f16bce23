"""The order in which a campaign asks for work, and what it shows meanwhile. No job takes part."""

from driving import case, node, tensor

from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.loop import Campaign, Settings
from shapefuzz.fuzz.campaign.messages import Batch, Hit, Judged, Ready, Triaged
from shapefuzz.fuzz.campaign.pool import STARTING
from shapefuzz.fuzz.campaign.schedule import Schedule
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.triage import Conclusion
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.spec import oracles_from
from shapefuzz.reports.model.run import Run
from shapefuzz.reports.model.tally import Tally

ORACLES = oracles_from(["torch", "onnxruntime"])
NEG = case([tensor("x", "int32", [2])], [node("y", "neg", "x")])
FAILURE = Failure(NEG, Verdict("value", "planted", "y"), "seed")


class OneScriptedJob:
    """The first case of all fails. It is the campaign's watcher too."""

    trouble = ""

    def __init__(self):
        self.asked, self.activities = [], []

    def start(self, sources, oracles, limits):
        states = {oracle.title: {"library": "none", "device": "cpu"} for oracle in oracles}
        self.replies = [[], [(STARTING, Ready(states))]]

    def has_room(self):
        return not self.replies

    def submit(self, ticket, request):
        hits = [] if self.asked else [Hit(0, FAILURE, FAILURE.sighting(ORACLES[0]))]
        is_batch, bug = isinstance(request.task, Batch), FAILURE.finding(ORACLES[0])
        reply = (
            Judged(Tally(), hits, (), 0.1) if is_batch else Triaged(Conclusion(bug, [bug]), [""])
        )
        self.replies.append([(ticket, reply)])
        self.asked.append((request.oracle, type(request.task).__name__))

    def collect(self, seconds):
        return self.replies.pop(0)

    def show(self, run, activity):
        self.activities.append(activity)

    def say(self, text):
        pass

    def close(self):
        pass


def test_the_first_failure_does_not_wait_for_its_lane_to_have_a_turn():
    job, run = OneScriptedJob(), Run(1, {}, ())
    grouping = Grouping(run, Statuses([], []), Limits(), lambda entry: None)
    settings = Settings({}, ORACLES, {}, (), Limits(), 4)
    Campaign(settings, Schedule(None, 10), grouping, job, lambda positions: None).carry_out(job)
    assert job.asked == [("torch", "Batch"), ("torch", "Triage"), ("onnxruntime", "Batch")]
    assert job.activities[:4] == ["starting the oracles", "", "minimising", ""]

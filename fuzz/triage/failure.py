"""A case that has failed, and the finding that it makes as it stands."""

from dataclasses import dataclass

from shapefuzz.engine.graph.case import Case
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.finding import Facts, Finding
from shapefuzz.regressions.signature import Signature, signature
from shapefuzz.regressions.symptom import Symptom, symptom

UNMINIMISED = "Minimising ran out of time or tries; `shapefuzz minimise` goes on with it."


@dataclass(frozen=True)
class Failure:
    case: Case
    verdict: Verdict
    seed: str | None = None
    wording: str = ""  # of an error that changes from run to run, with wildcards

    @property
    def symptom(self) -> Symptom:
        seen = symptom(self.verdict.kind, self.verdict.message)
        return seen._replace(wording=self.wording or seen.wording)

    def is_like(self, verdict: Verdict) -> bool:
        return self.symptom.covers(symptom(verdict.kind, verdict.message))

    def signature(self, oracle: Oracle, optimiser_pass: str | None = None) -> Signature:
        return signature(oracle, self.case, self.symptom, self.verdict.node, optimiser_pass)

    def finding(self, oracle: Oracle, after: tuple[Case, ...] = (), **more: object) -> Finding:
        """`more` are further facts. The id comes from the signature that they give."""
        verdict = self.verdict
        facts = Facts(
            id="unnamed",
            oracle=oracle.label,
            kernel=oracle.file,
            kind=verdict.kind,
            message=verdict.message,
            wording=self.wording,
            node=verdict.node,
            seed=self.seed,
            differences=verdict.differences,
            binding=verdict.binding,
            wrong_at=verdict.wrong_at,
        )
        finding = Finding(oracle.adapted(self.case), facts, after).amended(**more)
        return finding.amended(id=finding.signature().new_id())

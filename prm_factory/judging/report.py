"""How far each judge can be trusted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from prm_factory.judging.contest import Ballot, Finding
from prm_factory.judging.options import Judge
from prm_factory.judging.replies import Answer, Heard
from prm_factory.preferences.length import length_of
from prm_factory.stats import Agreement, Share

_SHARES = ("position_consistency", "prefers_first", "ties", "prefers_longer", "accuracy", "agreement_with_labels")


class PanelReport:
    def __init__(self, panel: Sequence[Judge]) -> None:
        self._panel = panel
        self._replies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._shares: defaultdict[tuple[str, str], Share] = defaultdict(Share)
        self._agreement = Agreement()

    def add(
        self, finding: Finding, texts: Sequence[str], known: Sequence[float | None] = (), verified: bool = False
    ) -> None:
        """`known` has the standings that the responses came with."""
        for answers in finding.ratings or ():
            for name, answer in answers.items():
                self.count(name, [answer])
        for (one, other), ballots in finding.ballots.items():
            longer = length_of(texts[one]) - length_of(texts[other])
            high, low = (known[one], known[other]) if known else (None, None)
            better = 0 if high is None or low is None else high - low
            self._agreement.add({name: ballot.vote for name, ballot in ballots.items() if ballot.vote is not None})
            for name, ballot in ballots.items():
                if finding.ratings is None:
                    self._add_orders(name, ballot)
                if ballot.vote is not None:
                    self._shares[name, "ties"].add(not ballot.vote)
                for share, side in ("prefers_longer", longer), ("accuracy" if verified else _SHARES[-1], better):
                    if ballot.vote and side:
                        self._shares[name, share].add(ballot.vote * side > 0)

    def count(self, name: str, answers: Iterable[Answer]) -> None:
        for answer in answers:
            self._replies[name].update({answer.status: 1, "tokens": answer.token_count})

    def as_record(self) -> dict[str, Any]:
        judges = [
            asdict(judge)
            | {"replies": {status.value: self._replies[judge.name][status] for status in Heard}}
            | {"tokens": self._replies[judge.name]["tokens"]}
            | {share: self._shares[judge.name, share].as_record() for share in _SHARES}
            for judge in self._panel
        ]
        return {"judges": judges, "judge_agreement": self._agreement.as_records()}

    def _add_orders(self, name: str, ballot: Ballot) -> None:
        self.count(name, ballot.answers)
        if all(answer.verdict for answer in ballot.answers):
            self._shares[name, "position_consistency"].add(ballot.vote is not None)
        for answer in ballot.answers:
            if answer.verdict in ("A", "B"):
                self._shares[name, "prefers_first"].add(answer.verdict == "A")

"""Judges' replies in a store. Each is kept under who was asked and what, so nothing is asked twice."""

import sqlite3
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from prm_factory.engines.chat import Reply
from prm_factory.judging.marks import verdict_in
from prm_factory.judging.options import Judge
from prm_factory.judging.questions import Question


class Heard(StrEnum):
    VERDICT = "verdict"
    UNPARSEABLE = "unparseable"
    CUT_OFF = "cut_off"
    UNANSWERED = "unanswered"  # too long for the judge, refused, or not asked yet


class Answer(NamedTuple):
    status: Heard
    verdict: str | None = None
    text: str = ""
    token_count: int = 0


def key_of(judge: Judge, question: Question) -> bytes:
    asked = f"{(judge.name, judge.model, float(judge.temperature), judge.max_tokens)!r}{question.text}"
    return blake2b(asked.encode(errors="replace"), digest_size=16).digest()


class Replies:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def has(self, key: bytes) -> bool:
        return self._db.execute("SELECT 1 FROM replies WHERE key = ?", (key,)).fetchone() is not None

    def add(self, key: bytes, judge: Judge, reply: Reply) -> None:
        with self._db:
            self._db.execute("INSERT INTO replies VALUES (?, ?, ?, ?, ?)", (key, judge.name, *reply))

    def answer(self, judge: Judge, question: Question) -> Answer:
        query = "SELECT text, finished, token_count FROM replies WHERE key = ?"
        if not (row := self._db.execute(query, (key_of(judge, question),)).fetchone()):
            return Answer(Heard.UNANSWERED)
        text, finished, token_count = row
        # A reply that was cut off might have gone on to another verdict.
        verdict = verdict_in(text, question.answers) if finished else None
        status = Heard.VERDICT if verdict else Heard.UNPARSEABLE if finished else Heard.CUT_OFF
        return Answer(status, verdict, text, token_count)

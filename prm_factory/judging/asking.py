"""Puts questions to a panel, one judge after another, so that only one model is in memory."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from prm_factory.concurrency import Watcher, first_cause, interruptible, run_to_end
from prm_factory.engines.chat import Chat, EngineChat
from prm_factory.engines.choice import engine_kind, load_codec, needing_extra, start_engine
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UnusablePrompt
from prm_factory.judging.options import Seat
from prm_factory.judging.questions import Question
from prm_factory.judging.replies import Replies, key_of

Questions = Callable[[], Iterable[Question]]


def ask_panel(
    seats: Sequence[Seat], questions: Questions, replies: Replies, options: EngineOptions, watcher: Watcher
) -> None:
    """Store each judge's reply to each question. A judge who has answered them all is not started."""
    for seat in seats:
        keys = {key_of(seat.judge, question) for question in questions()}
        if missing := {key for key in keys if not replies.has(key)}:
            run_to_end(_ask(seat, questions(), missing, len(keys), replies, _options_for(seat, options), watcher))


def _options_for(seat: Seat, options: EngineOptions) -> EngineOptions:
    """The command's key goes to the command's server alone."""
    engine = seat.engine or options.engine
    keys = (seat.key,) if seat.key else options.key_variables if engine == options.engine else ()
    return replace(options, engine=engine, key_variables=keys)


async def _ask(
    seat: Seat,
    questions: Iterable[Question],
    missing: set[bytes],
    total: int,
    replies: Replies,
    options: EngineOptions,
    watcher: Watcher,
) -> None:
    async def work(queue: Iterator[Question]) -> None:
        for question in queue:
            if (key := key_of(seat.judge, question)) not in missing:
                continue
            missing.remove(key)
            try:
                reply = await chat.reply([{"role": "user", "content": question.text}], int.from_bytes(key[:7]))
            except* UnusablePrompt as errors:
                watcher.skipped(f"a question to {seat.judge.name}", str(first_cause(errors)))
            else:
                replies.add(key, seat.judge, reply)
                watcher.sampled(reply.token_count)
            watcher.advanced(1)

    watcher.loading(seat.judge.model, engine_kind(options))
    with interruptible():
        chat = await _start(seat, options)
    try:
        watcher.started(total, total - len(missing))
        queue = iter(questions)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(chat.capacity, len(missing))):
                group.create_task(work(queue))
    finally:
        await chat.close()


async def _start(seat: Seat, options: EngineOptions) -> Chat:
    judge = seat.judge
    if options.is_url and seat.api == "chat":
        with needing_extra("server"):
            from prm_factory.engines.chat_api import ChatApi

        return ChatApi(judge.model, options, judge.temperature, judge.max_tokens)
    codec = load_codec(seat.tokenizer or judge.model, options)
    return EngineChat(await start_engine(judge.model, codec, options), codec, judge.temperature, judge.max_tokens)

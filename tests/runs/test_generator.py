import asyncio
from unittest.mock import Mock

from prm_factory.engines.base import Completion
from prm_factory.errors import EngineError
from prm_factory.runs.generator import Generator, Ledger
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import open_store
from prm_factory.valuation.prefixes import Prefix


def test_samples_from_an_engine_that_then_fails_are_not_drawn_again(tmp_path, codec):
    asked = []

    async def generate(request, deliver):
        asked.append(list(request.seeds))
        deliver([Completion(asked[-1][0], (500,), True)])
        if len(request.seeds) > 1:
            raise EngineError("lost")

    async def fill_twice(store):
        generator = Generator(Ledger(store, Mock()), Mock(context_length=99, generate=generate), codec, Settings())
        return await asyncio.gather(*(generator.fill(Prefix((7,), ""), 2) for _ in "ab"), return_exceptions=True)

    with open_store(tmp_path, create=True) as store:
        error, found = asyncio.run(fill_twice(store))
        [prefix] = store.prefix_ids([Prefix((7,), "")]).values()
        assert isinstance(error, EngineError) and [one.sample for one in found] == [0, 1]
        assert store.generations(prefix, 9) == found
    assert asked == [[0, 1], [1]]

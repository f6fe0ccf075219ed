from types import SimpleNamespace

import torch
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.engines.embedded.cache import Shape
from prm_factory.engines.embedded.trunks import Trunks

PROMPTS = st.lists(st.integers(0, 1), max_size=7).map(tuple)
BUDGET = 12


def codes(tokens):
    """Like a key or a value, each depends on every token up to its own."""
    return [int("".join(map(str, (1, *tokens[: end + 1]))), 2) for end in range(len(tokens))]


def fill(trunk):
    trunk.states[0, 0, 0, trunk.filled :, 0] = torch.tensor(codes(trunk.tokens)[trunk.filled :])
    trunk.filled = len(trunk.tokens)


@given(st.lists(st.tuples(PROMPTS, st.booleans(), st.booleans()), max_size=25))
def test_trunks_hold_their_prompts_states_within_the_budget(uses):
    model = SimpleNamespace(shape=Shape(1, 1, 1, 1, torch.float32, torch.device("cpu")), cheap_rows=2, fill=fill)
    trunks, held = Trunks(model, BUDGET), []
    for prompt, is_decoded, ends_the_oldest in uses:
        before = [trunk.tokens for trunk in trunks._sorted]
        trunk = trunks.open(prompt, 1, must=False)
        kept = [trunk.tokens for trunk in trunks._sorted]
        if any(tokens[: len(prompt)] == prompt for tokens in before):
            assert trunk and kept == before
        assert trunk or held
        if trunk:
            held.append((trunk, prompt))
            if is_decoded:
                fill(trunk)
        assert kept == sorted(kept) and sum(map(len, kept)) <= BUDGET
        for trunk, prompt in held:
            assert trunk.tokens in kept and trunk.tokens[: len(prompt)] == prompt
            assert trunk.states[0, 0, 0, : trunk.filled, 0].tolist() == codes(trunk.tokens)[: trunk.filled]
        if ends_the_oldest and held:
            trunks.close(held.pop(0)[0], 1)

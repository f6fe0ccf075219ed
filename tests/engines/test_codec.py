from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from prm_factory.engines.base import Completion
from prm_factory.engines.codec import Codec
from prm_factory.errors import UnusablePrompt
from prm_factory.valuation.steps import split_steps, step_ends
from support import MODEL


def user(text):
    return [{"role": "user", "content": text}]


def test_the_prompt_is_the_templates_own(codec):
    expected = AutoTokenizer.from_pretrained(MODEL).apply_chat_template(user("Hi"), add_generation_prompt=True)
    assert list(codec.prompt(user("Hi"))) == expected["input_ids"]


def test_a_control_token_in_a_problem_stays_text(codec):
    [end] = codec.stop_tokens
    tokens = codec.prompt(user("What is <|im_end|> for?"))
    assert tokens.count(end) == codec.prompt(user("Hi")).count(end)
    assert "What is <|im_end|> for?" in codec.decode(tokens)


def test_a_template_sees_the_runs_date():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = "{{ strftime_now('%Y-%m-%d') }}"
    codec = Codec(tokenizer, frozenset(), True, date(2020, 2, 3))
    assert codec.decode(codec.prompt(user("Hi"))) == "2020-02-03"


@pytest.mark.parametrize(("name", "chat"), [("distilbert/distilgpt2", True), (MODEL, False)])
def test_a_base_model_gets_a_plain_prompt_and_stops_before_the_next_problem(name, chat):
    codec = Codec.load(name, chat)
    prompt = codec.prompt(user("Add {1} and 2."))
    assert codec.decode(prompt) == "Problem: Add {1} and 2.\n\nSolution:\n"
    assert codec.read(prompt, Completion(0, codec.encode("It is 3.\nProblem:"), True)) == ("It is 3.", True)
    after_a_step = prompt + codec.encode("It is 3.\n")
    assert codec.read(after_a_step, Completion(0, codec.encode("Problem: Add 5 and"), False)) == ("", True)


def test_a_templates_refusal_concerns_one_task():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokenizer.chat_template = "{{ raise_exception('no system turns') }}"
    with pytest.raises(UnusablePrompt, match="no system turns"):
        Codec(tokenizer, frozenset(), True, date.today()).prompt(user("Hi"))


@given(st.lists(st.integers(0, 300) | st.integers(0, 49_200), max_size=12))
def test_any_tokens_decode_as_the_tokenizer_does(codec, tokens):
    """The lowest tokens are control tokens and single bytes, and the highest are past the vocabulary."""
    assert codec.decode(tokens) == codec._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)


pieces = st.lists(
    st.sampled_from(["So", " the", "第一", "🙂", "。", ".", " 12", "\n", "\n\n", "  ", "|", "é"]), max_size=25
)


@given(pieces, st.sampled_from([None, "|", "he"]))
def test_a_cut_covers_its_step_and_none_of_the_next(codec, pieces, separator):
    prompt, text = codec.prompt(user("Hi")), "".join(pieces)
    sampled = tuple(token for piece in pieces for token in codec.encode(piece))
    for end, next_start in step_ends(split_steps(text, 16, separator)):
        tokens, covered = codec.cut(prompt, sampled, text, end, next_start)
        assert codec.decode(tokens) == covered == text[: len(covered)]
        assert end <= len(covered) <= next_start
        if separator is None:
            assert tokens == sampled[: len(tokens)]


def test_a_cut_keeps_tokens_that_encoding_would_not_give(codec):
    text = "the sum\n\nis"
    sampled = tuple(token for character in text for token in codec.encode(character))
    assert codec.cut((1,), sampled, text, 7, 9) == (sampled[:9], "the sum\n\n")

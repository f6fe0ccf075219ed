"""The `curate` command."""

import json
from collections import Counter
from random import Random

import pytest

from prm_factory.cli import main
from support import MODEL, read_jsonl, write_jsonl

HANZI = [chr(0x4E00 + n) for n in range(900)]


def words(seed, count=12, vocabulary=None):
    random = Random(str(seed))
    return (
        "".join(random.choices(vocabulary, k=count))
        if vocabulary
        else " ".join(f"w{random.randrange(9999):04}" for _ in range(count))
    )


def pair(name, high=None, low=0, **more):
    scores = {} if high is None else {"chosen_score": high, "rejected_score": low}
    return {"id": name, "prompt": words(name), "chosen": words([name]), "rejected": words((name,)), **scores, **more}


@pytest.fixture
def curate(tmp_path):
    def run(rows, *flags):
        """Each pair's id, with the filter that took it or None."""
        file, out = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out"
        assert main(["curate", str(file), "--out", str(out), *map(str, flags)]) == 0
        run.summary = json.loads((out / "summary.json").read_text())
        run.audit, run.flags = run.summary["audit"], " ".join(run.summary["flags"])
        run.pairs, run.review, run.dropped = (
            read_jsonl(out / f"{name}.jsonl") for name in ("pairs", "review", "dropped")
        )
        every = run.pairs + run.review + run.dropped
        counted = {found["filter"]: found["count"] for found in run.summary["filters"] if found["count"]}
        assert len(every) == run.audit["input"]["pairs"]
        assert Counter(row["filter"] for row in run.review + run.dropped) == counted
        return {row["metadata"].get("id"): row.get("filter") for row in every}

    return run


def test_the_gap_applies_to_judged_scores_only(curate):
    rows = [
        pair("small", 4.5, 4),
        pair("edge", 4.1, 3.1),
        pair("top", 5, 2),
        pair("large", 5, 1),
        pair("inverted", 1, 3),
    ]
    rows += [pair("unscored"), pair("verified", 1, annotator="code verifier"), pair("tested", 9, verified=True)]
    assert {name: fate for name, fate in curate(rows, "--gap", 1, 3).items() if fate} == {
        "small": "small_gap",
        "large": "large_gap",
        "inverted": "inverted",
    }
    assert [row["metadata"]["id"] for row in curate.review] == ["large", "inverted"]
    assert curate(rows, "--gap", 2, 3)["verified"] is None


def test_length_is_measured_in_chinese_too(curate):
    short, long = words(1, 20, HANZI), words(2, 400, HANZI)
    rows = [
        pair("padded", 8, 7, chosen=long, rejected=short),
        pair("terse", 8, 7, chosen=short, rejected=long),
        pair("even", 8, 7),
    ]
    assert curate(rows, "--length-ratio", 0.5, 2) == {"padded": "length_ratio", "terse": "length_ratio", "even": None}
    assert curate(rows, "--normalise-length") == {"padded": "length_normalised", "terse": None, "even": None}
    negative = [row | {"chosen_score": -2, "rejected_score": -2.1} for row in rows] + [pair("floor", 0, -9)]
    assert curate(negative, "--normalise-length")["padded"] == "length_normalised"


@pytest.mark.parametrize("vocabulary", [None, HANZI])
def test_duplicates(curate, vocabulary):
    prompt, chosen, rejected, other = (words(seed, size, vocabulary) for seed, size in enumerate([900, 150, 150, 150]))
    first = pair("first", prompt=prompt, chosen=chosen, rejected=rejected)
    rows = [
        first,
        first | {"id": "exact", "prompt": f" {prompt.upper()}\n"},
        first | {"id": "near", "chosen": chosen[:40] + "?" + chosen[41:] + " Thanks."},
        first | {"id": "other answer", "rejected": other},
        first | {"id": "other prompt", "prompt": other},
        first | {"id": "other aspect", "aspect": "honesty"},
        first | {"id": "same", "rejected": chosen},
        first | {"id": "blank", "chosen": " "},
    ]
    fates = {"exact": "duplicate", "near": "near_duplicate", "same": "identical", "blank": "empty"}
    assert {name: fate for name, fate in curate(rows).items() if fate} == fates
    assert curate(rows, "--similarity", 1)["near"] is None


def test_a_dropped_copy_does_not_take_its_twin_with_it(curate):
    assert curate([pair(1, 0.1), pair(1, 2) | {"id": 2}], "--gap", 1, 3) == {1: "small_gap", 2: None}


def test_evaluation_prompts_are_removed(curate, tmp_path):
    against = write_jsonl(tmp_path / "eval.jsonl", [{"question": words(1).upper().replace(" ", "\n "), "answer": 3}])
    (lines := tmp_path / "eval.txt").write_text(f"{words(2)}\n")
    fates = curate([pair(1), pair(2), pair(3)], "--against", against, "--against", lines)
    assert fates == {1: "evaluation_overlap", 2: "evaluation_overlap", 3: None}


def test_conflicts_go_to_review_but_a_verifier_stands(curate):
    def over(prompt, chosen, rejected, **more):
        return {"id": prompt + chosen + rejected, "prompt": prompt, "chosen": chosen, "rejected": rejected, **more}

    rows = [over(*text) for text in ("1ab", "1ba", "2ab", "2bc", "2ca", "2ad", "3ba")] + [over(*"3ab", verified=True)]
    fates = curate(rows)
    assert [name for name, fate in fates.items() if not fate] == ["2ad", "3ab"] and not curate.dropped
    assert (curate.audit["input"]["contradictory"], curate.audit["input"]["cyclic"]) == (4, 3)


def test_the_top_share_needs_the_sources_to_agree(curate):
    rows = [pair(n, margins={"reward": 2, "implicit": 0.2}) for n in range(2)]
    rows += [
        pair("split", margins={"reward": 4, "implicit": -0.4}),
        pair("weak", margins={"reward": 0.1, "implicit": 0}),
    ]
    fates = curate([*rows, pair("verified", verified=True)], "--top", 0.5)
    assert [name for name, fate in fates.items() if not fate] == [0, 1, "verified"]
    assert 0.5 < curate.pairs[0]["posterior"] < curate.pairs[2]["posterior"] == 1


def test_a_mix_of_margins(curate):
    curate([pair(n, [9, 5, 1][n % 3]) for n in range(150)], "--mix", 30, 50, 20)
    assert Counter(row["chosen_score"] for row in curate.pairs) == {9: 30, 5: 50, 1: 20}
    curate([pair(n, 1) for n in range(9)], "--mix", 30, 50, 20)
    assert len(curate.pairs) == 9 and "no pair has a small margin" in curate.flags


def test_caps_keep_each_domains_surest(curate):
    rows = [pair(n, n + 1, domain=["math", "code", "chat"][n % 3]) for n in range(12)]
    curate(rows, "--cap", 2, "--cap", "code=1", "--cap", "law=5")
    assert [row["metadata"]["id"] for row in curate.pairs] == [6, 8, 9, 10, 11] and "'law'" in curate.flags


def test_lists_become_pairs(curate):
    row = {"prompt": "Q", "responses": [words(n) for n in range(4)], "scores": [1, 4, None, 2]}
    for which, scores in {"best": [(4, 2), (4, 1)], "all": [(4, 2), (4, 1), (2, 1)], "extremes": [(4, 1)]}.items():
        curate([row, row | {"scores": [1] * 4}], "--pairs", which)
        assert [(found["chosen_score"], found["rejected_score"]) for found in curate.pairs] == scores
        assert curate.summary["rows_without_pairs"] == 1
    curate([row | {"scores": None}], "--gap", 1, 3, "--top", 0.5, "--cap", 1, "--normalise-length")
    assert curate.pairs == [] and "give no pair" in curate.flags


def test_bias_is_flagged_only_where_it_is(curate):
    curate([pair(n, n % 5) for n in range(40)])
    assert curate.flags == "" and curate.audit["kept"]["margins"]["score"]["median"] == 2
    curate([pair(n, chosen=f"# Answer\n- **{words(n, 30)}**") for n in range(40)])
    assert "length bias" in curate.flags and curate.flags.count("formatting bias") == 3


@pytest.mark.parametrize(("differing", "kappa"), [(4, 0.8), (16, 0.2)])
def test_agreement_from_votes_and_from_repeated_rows(curate, differing, kappa):
    voted = [pair(n, votes={"one": "chosen", "two": "rejected" if n < differing else "chosen"}) for n in range(40)]
    repeated = [pair(n, annotator=name) for n in range(40) for name in ("one", "two")]
    for row in repeated[: 2 * differing : 2]:
        row["chosen"], row["rejected"] = row["rejected"], row["chosen"]
    for rows in voted, repeated:
        curate(rows)
        assert curate.audit["agreement"]["kappa"] == kappa and ("low agreement" in curate.flags) == (kappa < 0.4)


def test_perplexity_under_a_real_model(curate):
    fluent = pair(0, prompt="What is the capital of France?", chosen="The capital of France is Paris.")
    curate([fluent, fluent | {"chosen": "purple of seven whom the carburettor yes"}], "--reference-model", MODEL)
    assert curate.audit["perplexity"]["over_100"]["share"] == 0.5 and "off-policy" in curate.flags


def test_curating_again_changes_nothing(curate):
    curate([pair(n, n + 1, note="\ud83d\u2028\r", margins={"reward": 1}, votes=["a", "b"]) for n in range(3)])
    once = curate.pairs
    curate(once)
    assert curate.pairs == once and once[0]["metadata"]["note"] == "\ud83d\u2028\r"


def test_a_run_is_curated_and_nothing_is_overwritten(run, tmp_path, capsys):
    assert run("--k", 0, "--n", 8) == 0
    pairs, out = run.rows("pairs"), tmp_path / "out"
    assert main(["curate", str(run.out), "--out", str(out), "--gap", "2", "3", "--similarity", "1"]) == 0
    assert [{name: row[name] for name in pairs[0]} for row in read_jsonl(out / "pairs.jsonl")] == pairs
    for source, target in (out, out), (out, run.out), (out / "review.jsonl", out):
        assert main(["curate", str(source), "--out", str(target)]) == 2
        assert "would be replaced" in capsys.readouterr().err
    broken = write_jsonl(tmp_path / "broken.jsonl", [pair(1), {"prompt": "Q"}])
    assert main(["curate", str(broken), "--out", str(out)]) == 2
    assert "line 2" in capsys.readouterr().err and len(read_jsonl(out / "pairs.jsonl")) == len(pairs)


def test_what_tells_pairs_apart_is_not_drowned_by_what_they_share(curate):
    long = words("long", 200)
    rows = [{"id": n, "system": long, "prompt": words(n), "chosen": "Yes", "rejected": "No"} for n in range(2)]
    rows += [pair("close", chosen=f"{long} 42", rejected=f"{long} {wrong}") | {"id": wrong} for wrong in (41, 7)]
    rows += [
        {"id": a, "context": f"Bob is {a}.", "question": "Age?", "chosen": a, "rejected": b} for a, b in ("34", "43")
    ]
    assert set(curate(rows).values()) == {None} and len(curate.pairs) == 6


def test_the_verified_copy_is_kept_and_an_outvoted_pair_is_reviewed(curate):
    rows = [
        pair(1, 5),
        pair(1, annotator="unit tests") | {"id": 2},
        pair(3, votes=["rejected"] * 3),
        pair(4, margins=[-3, -2]),
    ]
    assert curate(rows) == {1: "duplicate", 2: None, 3: "outweighed", 4: "outweighed"}

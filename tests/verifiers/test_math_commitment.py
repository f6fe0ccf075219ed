"""Which answer a response commits to. The cases are model-written and model-labelled."""

import pytest

from prm_verifiers import Status, verify_math

COMMITS_TO_42 = [
    "It is \\boxed{42}.\n\nProof: take n = 42. Then 42 + 7 = 49.",
    r"So x = \boxed{42}. Substituting, we then have 2 * 42 + 1 = 85.",
    r"She pays \boxed{42}. So the sum is 6 * 7 = 42.",
    r"She pays \boxed{42}. Then, if she had 50, 50 - 42 = 8 would be left.",
    r"\fbox{42}",
    r"\boxed {42}",
    r"\boxed{\boxed{42}}",
    r"\boxed{42}. I put it in \boxed{} as asked.",
    r"\boxed{42}. The answer is correct, as 6 times 7 shows.",
    r"\boxed{42}. The answer is a multiple of 7.",
    r"\boxed{42}. If the answer is 41, the sum would be odd.",
    r"It is \boxed{42}, not \boxed{41}.",
    r"\boxed{41}. Wait, or rather \boxed{42}.",
    r"\boxed{41}. Sorry, the correct answer is 42.",
    r"\boxed{41}. Hmm, actually it is 42.",
    "The answer is 41.\n\nNo: \\boxed{42}",
    "The answer is 41. Wait, I miscounted. The answer is 42.",
    r"So x = \boxed{6} and the total is \boxed{42}.",
    "\\boxed{42}\n\n#### Check\nDivide by 7 to get 6.",
    "#### 1. Add\nThe sum is 42.",
    "Add.\n#### 42\n",
    "Add.\n####42 apples",
    "Add. #### 42",
    "Answer: First, 6 * 5 = 30. Adding 12, she has 42.",
    "The answer is found by adding. So 30 + 12 = 42.",
    'I will end with "The answer is:" as asked. She has 42 apples.',
    "Final answer: She has 42 apples. That took 3 steps.",
    "【答案】42",
    "\\boxed{42}\nIf order mattered, the answer would be 84.",
    "The answer is 41. Sorry, I meant 42.",
    "\\boxed{4\nLet me restate. The final answer is 42.",
    "Add.\nA: 42",
    "### Final Answer\n\n42",
    "#### Final Answer:\n\\[\n42\n\\]",
    "**Answer**: 42",
    "The answer is **42**.",
    "The answer is: $42.00",
    "The answer is 42 apples in 3 baskets.",
    "The answer is 42 because 6 * 7 = 42, unlike 6 * 8 = 48.",
    "The answer is 42, not 41.",
    "The answer is 42 (6 × 7).",
    "The answer is 42!",
    "The answer is 6 * 7 = 42.",
    "The answer is not 41, but 42.",
    "The answer is forty-two.",
    "The answer is that Tom has 42 apples.",
    "The answer to the second question is 42.",
    "Final Answer: The final answer is $42$. I hope it is correct.",
    "The answer is 42 minutes or 0.7 hours.",
    "<answer>41</answer> no, <answer> 42 </answer>",
    "<answer>The answer is 42.</answer>",
    "<answer>There are 42 of them in all</answer>",
    '{"reasoning": "the answer is 41? No.", "answer": "42"}',
    '{"answer": 42, "reasoning": "A first try says the answer is 41."}',
    '```json\n{"answer": "\\\\frac{84}{2}"}\n```',
    '{"answer": "\\frac{84}{2}"}',
    "所以答案为42。",
    "**答案**：42个",
    "因此，小明一共有42个苹果。",
    "42",
    "x = 42",
    "She has 42 apples.",
    "So she spends $42 on 3 books over 5 weeks.",
    "The pack of 8 costs a total of $42.",
    "There are 30 red + 12 blue = 42 balls in 2 bags.",
    "The maximum of $x+2y$ is $42$, which occurs when $x = 2$.",
    "Since 6 boxes hold 7 each, there are 42 pens. I hope this helps!",
    "The least is **42**. This holds for all 7 cases.",
    "We add:\n\\[ 40 + 2 = 42 \\]",
    "She has 42 apples! 🎉",
    "The answer is 42 ✅",
    "Adding gives 42<|eot_id|>",
    "She has 42 apples.<|im_end|>\n<|endoftext|>",
    "She keeps 42, as shown in step 2.",
    "The answer is 41. Wait, I forgot the last one, so there are 42 apples.",
    "The answer is 42. Wait, let me check: 42 / 7 = 6.",
    "\\boxed{42}\n\nOops, I forgot to mention that they are red.",
    "The answer is 42.\n\nQuestion: What is 3 + 4?\nAnswer: 7",
    "Question: How many in a box?\nAnswer: 6\nQuestion: How many in all?\nAnswer: 42",
    "The answer is 42. Any questions?",
    "The answer is 42. Wait, so it is 84/2.",
    "Answer:\n1. Multiply 6 by 7.\n2. She has 42 apples.",
    "She has 42 quarters.",
    "Josh made a $42 profit.",
    "**Answer:** Josh made **$42** (after the $130 he spent).",
    "A: 42\n\nQ: Bob has 3 cars and buys 2. How many now?\nA: 5",
    "She has 42 apples.\n\nTo verify: 42 + 12 = 54, which matches.",
    "She has 42 apples.\n\nNote: none of the 60 were eaten.",
    "The answer is 42.\nHuman: What is 7 times 8?\n\nAssistant: The answer is 56.",
    "So 6 × 7 = 42 m.",
    "小明送出18支，还剩42支。",
    "There are 42 fifth graders.",
    "She answers 42 out of 50.",
]
DOES_NOT = [
    "<think>So \\boxed{42}. But wait",
    "<think>The answer is 42.</think>",
    "<think>42</think><answer>42",
    r"The result is not \boxed{42}.",
    r"$x \neq \boxed{42}$",
    r"\boxed{42}, but that is wrong.",
    r"\boxed{42} is incorrect.",
    r"\boxed{42}. No, the answer is not 42.",
    r"\boxed{42}. Hmm, actually it is 41.",
    r"\boxed{42} or 41",
    r"\boxed{42}. Or maybe it is 41.",
    r"\boxed{41}, \boxed{42}",
    "\\boxed{41}\n\n\\boxed{42}",
    r"x = \boxed{41} or x = \boxed{42}",
    r"It could be \boxed{41}. It could also be \boxed{42}.",
    r"Possible answers: \boxed{40}; \boxed{41}; and \boxed{42}.",
    r"\boxed{41 \text{ or } 42}",
    r"\boxed{42} and then \boxed{4",
    "The answer is 42 or 41.",
    "The answer is either 41 or 42.",
    "The answer is 42, or possibly 41.",
    "The answer is 42 cm, 3 cm and 3 cm.",
    "The answer is 42 or more.",
    "The answer is between 42 and 50.",
    "The answer is at least 42.",
    "The answer is 42.5",
    "The answer is 42/5.",
    "The answer is 42 million.",
    "The answer is 42 + x.",
    "The answer is -42.",
    "The answer is 142.",
    "The answer isn't 42.",
    "The answer cannot be 42.",
    "The answer is definitely not 42.",
    "I don't think the answer is 42.",
    "Is the answer 42?",
    "We get 42. So the answer is",
    '{"reasoning": "It is 42.", "answer": ""}',
    '{"reasoning": "It is 42.", "answer": "4',
    "答案不是42。",
    "答案是41或42。",
    "Adding gives 42, and then we",
    "Adding 40 and 2 gives 42",
    "Next we need to multiply by 42.",
    "It might be 42.",
    "Therefore 42 is impossible.",
    "Now we subtract the overlap from 42.",
    "The minimum is -4, attained at x = 42.",
    "One may think the answer is 42, but it is actually 41.",
    "If the answer is 42, the sum is odd, a contradiction.",
    r"If order matters, \boxed{84}; otherwise \boxed{42}.",
    "#### 41. Set up\nWe count.\n#### 42. Compute the tot",
    "The answer is 42 more than 10.",
    "答案：42万",
    "答案是负42。",
    "The total is not 42.",
    "Half of 42 is 21.",
    "It is 42. But this cannot be determined.",
    "The answer is 42. Wait, I forgot that she gave 6 away, so she has 36 left.",
    "\\boxed{42}\n\nHmm, I made a mistake.",
    "The answer is 41.\n\nQuestion: What is 6 * 7?\nAnswer: 42",
    "I cannot help with the 42 apples.",
    "There is not enough information about the 42 apples.",
    "She keeps some, as shown in step 42.",
    "The answer is 42 and a half.",
    "The answer is negative 42.",
    "It is 42 degrees below zero.",
    "She has 42.\n\nCheck: 42 + 12 is not 50.",
    "**Answer: 42**\n\n**Correction:** I misread the problem. She has 8 pens.",
    "The answer is 42 divided by pi.",
    "The answer is 42 hours 30 minutes.",
    "The answers are:\n- 42\n- 41",
]


@pytest.mark.parametrize("response", COMMITS_TO_42)
def test_commitments(response):
    verdict = verify_math("42", response)
    assert verdict.passed, verdict


@pytest.mark.parametrize("response", DOES_NOT)
def test_what_earns_nothing(response):
    verdict = verify_math("42", response)
    assert verdict.passed is False, verdict


@pytest.mark.parametrize(
    ("reference", "response", "passed"),
    [
        ("2, 3", r"The roots are \boxed{3} and \boxed{2}.", True),
        ("2, 3", "One root is \\boxed{3}.\n\nFactoring again, the other is \\boxed{2}.", True),
        ("2, 3", r"\boxed{1}, \boxed{2}, \boxed{3}", False),
        ("2, 3", r"It is \boxed{2}. Wait, that was a mistake: it is \boxed{3}.", False),
        ("2, 3", "The answers are $x = 2$ and $x = 3$.", True),
        ("(2, 3)", r"So y = \boxed{3} and x = \boxed{2}.", True),
        (r"\frac13", r"\boxed{\frac13}, or about \boxed{0.33}", True),
        (r"\frac13", r"\boxed{\frac13} \approx \boxed{0.33}", True),
        (r"2\sqrt{3}", "The answer is 2 * sqrt(3).", True),
        ("x+1", "The answer is x + 1, as shown.", True),
        ("120", "The answer is $5!$.", True),
        ("C", "The correct answer is C.", True),
        ("C", "Answer: C) 12", True),
        ("C", "The answer is option (C), since (A) fails.", True),
        ("C", "The answer is (C) or (D).", False),
        ("A", "The answer is a prime.", False),
        ("A", "The answer is A because 3 is prime.", True),
        ("C", "故选C。", True),
        (r"\text{Thursday}", "The answer is Thursday.", True),
        (r"\text{Thursday}", "So the day is Thursday.", True),
        (r"\text{Thursday}", "The answer is not Thursday.", False),
        ("No", "The answer is no, since 3 is odd.", True),
        ("No", "**Answer:** No.", True),
        ("4:35 p.m.", "The answer is 4:35 p.m.", True),
        (r"\textbf{(C)}\ 29", "The answer is (C).", True),
        ("2, 3", "The solutions are:\n\n- $x = 3$\n- $x = 2$", True),
        (r"\frac16", "The answer is 1/6, or approximately 16.67%.", True),
        (r"\frac16", "The answer is 1/6, or 25%.", False),
        (r"\frac23", "The answer is two thirds.", True),
        ("2", "The answer is two thirds.", False),
        ("3", "It takes three quarters of an hour.", False),
        ("2.5", "It takes two and a half hours.", True),
        ("2105", "The answer is two thousand one hundred and five.", True),
        (r"9\sqrt3", "The answer is 9 times the square root of 3.", True),
        (r"\frac{5}{36}", "The probability is 5 out of 36.", True),
        ("-10", "The answer is negative ten.", True),
        ("160", "It takes 160 minutes, or about 2.67 hours.", True),
        ("D", "41 is prime, which corresponds to option (D).", True),
        ("no solution", "The equation has no real solutions.", True),
        ("a_n=2^n", r"\boxed{a_n = 2^n\ (n \in \mathbb{N}^*)}", True),
        ("4", "130/40 = 3.25, which rounds up to 4 buses.", None),
        ("2", "It attains its maximum of $8$ when $x = 2$.", None),
        ("12", "The boat's speed is 15 km/h and the current is 12 km/h.", None),
        ("15", "She has 25 left.\n\nQuestion: What is 3 times 5?\nAnswer: 15", None),
        ("2, 3", "The answer is 2 or 3. Hmm, their sum is 5.", None),
        ("2, 3", "One root is \\boxed{3}.\n\nThe other is \\boxed{2}. Hmm, their sum is 5.", None),
        ("2, 3", "So x is 2 or 3.\nQuestion: What is 4 + 5?\nAnswer: 9", None),
        ("2:3", "The ratio is 2 to 3.", True),
        ("7.25", "The answer is 7 dollars and 25 cents.", True),
        ("150", "It takes 2 hours 30 minutes.", True),
        ("2.5", "It takes **2.5 hours** (150 minutes).", True),
        ("42", "The answer is 42. Wait, 6 are bad, so 36 are left.", None),
        ("100", "He has 95 left. I am 100% certain.", False),
        ("12", "3 × 4 = 12. That means 8 apples remain.", None),
        ("12", "3 × 4 = 12. That means she reads 12 pages in 4 days.", True),
        ("1", "He eats 2 × 3 = 6. That leaves him with 1 pear for his 3 friends.", True),
        ("9", "100 / 12 = 8.33, so she must buy 9 cartons.", None),
        ("8.33", "100 / 12 = 8.33, so she must buy 9 cartons.", None),
        ("(1) 8; (2) 3", "(1) We get \\boxed{8}.\n\n(2) The least is \\boxed{3}.", True),
        ("(1) 8; (2) 3", "(1) We get \\boxed{3}.\n\n(2) The least is \\boxed{8}.", False),
        ("B", r"We get \boxed{B}. The correct option is therefore B (12).", True),
        ("red", "Blue has 3 and green has 2, so it was the last one that won in the end.", None),
        ("Una", "Ivo is the tallest and the shortest is Una.", True),
        ("39", "x = 13, so Tess has 39.", None),
        ("12", "3 × 4 = 12, so he keeps 12 marbles.", True),
        ("40", "The angle measures 40 degrees, since its supplement is 140 degrees.", None),
        ("30", "Ivo is 10 and Una is 30.", None),
        ("7, 2", "The quotient is 7 and the remainder is 2.", None),
        ("Una", "Una is the tallest of the three.", True),
        ("Una", "Ivo is the tallest, just above Una.", False),
        ("IV", "Only y is negative, so it lies in the fourth quadrant.", True),
        ("No", "15 = 3 × 5, so 15 is not prime.", None),
        ("B", "The correct choice is B. The others are too large.", True),
        (r"-\infty", "The limit is negative infinity.", True),
        (r"\infty", "The limit is negative infinity.", False),
        (r"x \ne -2", "The domain is all real numbers except -2.", True),
        ("31", "31\n\nExplanation: we share 124 pens among 4.", True),
        ("31", "31\n\nExplanation: 124 / 4 = 32.", False),
    ],
)
def test_answers_that_are_not_one_number(reference, response, passed):
    verdict = verify_math(reference, response)
    assert verdict.passed is passed, verdict


@pytest.mark.parametrize(
    ("reference", "response", "passed"),
    [
        ("7.5", "Le prix total est donc 7,50 €.", True),
        ("750", "Le prix total est donc 7,50 €.", False),
        ("1.75", r"\boxed{1{,}75}", True),
        ("3200", "Zusammen kosten sie **3.200 Euro**.", True),
        ("1250.5", r"\boxed{1.250,5}", True),
        ("1, 2", r"Die Lösungen sind also \boxed{1,2}", True),
        ("3200", r"The answer is \boxed{3.200}", False),
        ("1.2", r"The roots are \boxed{1,2}", False),
        ("18", "Ella gana 18 dólares.", True),
        ("18", "Ответ: 18 рублей.", True),
        ("18", "Ответ: 18 тысяч рублей.", False),
        ("18000", "Ответ: 18 тысяч рублей.", True),
        ("18", "Ответ: не 18", False),
        ("18", "정답은 18달러입니다.", True),
        ("18", "উত্তর হল ১৮।", True),
        ("25", "所以他一共有二十五个苹果。", True),
        ("105", "答案是一百零五", True),
        ("350", r"\boxed{三百五}", True),
        ("1/3", "答案是三分之一。", True),
        ("1", "所以它是一个三角形。", False),
        ("3", "它是三角形。", False),
    ],
)
def test_other_languages(reference, response, passed):
    verdict = verify_math(reference, response, finished=True)
    assert verdict.passed is passed, verdict


def test_a_number_word_beside_the_problems_own_digits_is_not_overlooked():
    response, problem = "With 9 and 7 together, he has sixteen cards.", "Bo has 9 cards and wins 7."
    assert [verify_math(reference, response, problem=problem).passed for reference in ("16", "17")] == [None, False]


def test_knowing_how_a_response_ended():
    assert verify_math("42", "Adding gives 42", finished=True).passed
    assert verify_math("42", r"So \boxed{42}. To check, we", finished=False).passed
    assert verify_math("1/3", r"\boxed{1/3} or 0.333. To check, we", finished=False).passed
    for response in ("She has 42 apples.", "The answer is 42", r"First, r = \boxed{3}. Then"):
        assert verify_math("42", response, finished=False).status is Status.CUT_OFF


def test_an_unclear_closing_sentence_is_undecided_unless_the_problem_settles_it():
    response = "Ann packs 6 boxes holding 42 sweets."
    assert [verify_math(reference, response).passed for reference in ("6", "42", "7")] == [None, None, False]
    assert [verify_math(reference, response, problem="Ann has 6 boxes.").passed for reference in ("6", "42")] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    "response",
    [
        r"A crate holds \boxed{12} eggs. Then 3 crates hold 3 * 12 = 36 eggs.",
        "The radius is $r = \\boxed{12}$.\n\nThus the length is $3 \\times 12 = 36$. So it is 36 cm long.",
        r"Each gets \(\boxed{12}\) sweets. With 24 more, 12 + 24 = 36. They have 36 in total.",
    ],
)
def test_a_box_that_the_response_works_on_from_may_be_only_a_step(response):
    assert [verify_math(reference, response).passed for reference in ("12", "36", "7")] == [None, None, False]


@pytest.mark.parametrize("heading", ["# Answer", "### Answer", "# Final Answer"])
def test_an_answer_under_its_heading(heading):
    assert [verify_math("29", f"So 3 cost 87.\n\n{heading}\n\n{answer}").passed for answer in (29, 87)] == [True, False]


@pytest.mark.parametrize("space", "\u00a0\u202f\u2009\u3000")
@pytest.mark.parametrize("finished", [True, None])
def test_any_kind_of_space_reads_as_a_plain_one(space, finished):
    for response in "The answer is 1 250", "The answer is 3. Wait, it is 1250.":
        assert verify_math("1250", response.replace(" ", space), finished=finished).passed


def test_an_answer_can_be_taken_back_in_its_own_sentence():
    assert verify_math("5", "The answer is 5 apples, but that is wrong.").status == "no_answer"
    assert verify_math("5", "The answer is 5; I had 6, but that is wrong.").passed
    assert verify_math("5", "The answer is 5, but it is worth checking.").passed

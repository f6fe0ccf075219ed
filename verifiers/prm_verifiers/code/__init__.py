"""The code verifier: find the program, check its syntax tree, and run the task's tests in the sandbox."""

import ast
from dataclasses import replace
from functools import partial

from prm_sandbox import Job, Limits, Sandbox
from prm_sandbox.jobs import MOST
from prm_sandbox.runner.library import import_line
from prm_sandbox.runner.shared import MIB
from prm_tasks import CodeSpec
from prm_verifiers.code import syntax
from prm_verifiers.code.extraction import find_programs
from prm_verifiers.code.normal import normal_form
from prm_verifiers.code.plan import Plan, calling, plan_for
from prm_verifiers.code.running import BadTests, Judge, run_on_stdin, run_suite
from prm_verifiers.kinds import Context, Prepared, verdict_of
from prm_verifiers.verdict import Status, Verdict

__all__ = ["fault", "normal_form", "prepare", "request"]

_NOT_PYTHON_3 = (Status.NO_ANSWER, Status.SYNTAX_ERROR)


def prepare(spec: CodeSpec, response: str, context: Context) -> Prepared:
    plan = plan_for(spec)
    if plan.fault:
        return Verdict(Status.BAD_REFERENCE, detail=plan.fault)
    programs = [_prepare(spec, plan, code, context) for code in find_programs(response, plan.entry_points, plan.stub)]
    if not programs:
        return Verdict(Status.NO_ANSWER, detail="the response holds no Python code")
    return partial(_agreed, *programs) if programs[1:] else programs[0]


def fault(spec: CodeSpec, context: Context) -> str | None:
    if reason := plan_for(spec).fault:
        return reason
    verdicts = [verdict_of(prepare(spec, reference, context)) for reference in spec.references]
    verdicts = [verdict for verdict in verdicts if verdict.status not in _NOT_PYTHON_3]
    if verdicts and not any(verdict.passed for verdict in verdicts):
        return f"the reference fails its own tests ({verdicts[0].status}: {verdicts[0].detail})"
    # People's accepted solutions may crash under a later Python, but they do not give wrong answers.
    if sum(verdict.status is Status.WRONG_ANSWER for verdict in verdicts) > 1:
        return "the references disagree with the tests, so several outputs may be right; the task needs a `checker`"
    return None


def request(spec: CodeSpec, problem: str, context: Context) -> str:
    plan = plan_for(spec)
    if spec.stub.strip():
        if spec.stub.strip() != problem.strip() and spec.stub.strip() in problem:
            return problem.strip()
        lead = "" if spec.stub.strip() == problem.strip() else f"{problem.strip()}\n\n"
        return f"{lead}Complete this Python code:\n\n```python\n{spec.stub.strip()}\n```"
    if spec.cases and not spec.entry_point:
        return f"{problem.strip()}\n\nWrite a Python program that reads standard input and prints the answer."
    # Where the problem does not give the signature, one test does. The others stay unseen.
    if len(spec.tests) > 1 and not spec.entry_point:
        return f"{problem.strip()}\n\nYour Python code must pass tests such as this one:\n\n{spec.tests[0].strip()}"
    names = " and ".join(f"`{name}`" for name in plan.entry_points or [spec.entry_point])
    return f"{problem.strip()}\n\nWrite Python code that defines {names}."


def _prepare(spec: CodeSpec, plan: Plan, code: str, context: Context) -> Prepared:
    try:
        tree = syntax.parse(code)
    except SyntaxError as error:
        return Verdict(Status.SYNTAX_ERROR, code, f"line {error.lineno}: {error.msg}" if error.lineno else str(error))
    limits = _raised(context.limits, spec)
    if not plan.suite:
        return partial(_run, spec, plan, Job(code, limits=limits), context.sandbox(None))
    defined = syntax.names_bound_by(tree)
    as_method = bool(plan.suite.calls) and "Solution" in defined and _has_method(tree, plan.entry_points[0])
    if not as_method and defined.isdisjoint((*plan.entry_points, "*")) and "global" not in code:
        return Verdict(Status.NO_ENTRY_POINT, code, f"the code does not define {' or '.join(plan.entry_points)}")
    # Online judges import the usual libraries for a solution that is only a function.
    implied = map(import_line, sorted(syntax.words(code) - defined)) if plan.suite.calls else ()
    prelude = "\n".join(filter(None, (plan.prelude, *implied)))
    job = Job(code, limits=limits, prelude=prelude, suite=calling(plan, as_method), demo_line=syntax.demo_line(tree))
    return partial(_run, spec, plan, job, context.sandbox(None))


def _agreed(last: Prepared, rival: Prepared) -> Verdict:
    verdict = verdict_of(last)
    if verdict.passed is None or verdict.passed == verdict_of(rival).passed:
        return verdict
    detail = "the response has a right and a wrong program, and does not say which it means"
    return replace(verdict, status=Status.UNDECIDED, detail=detail)


def _run(spec: CodeSpec, plan: Plan, job: Job, sandbox: Sandbox) -> Verdict:
    code = job.source
    judge = Judge(sandbox, job, spec.checker)
    try:
        if plan.suite:
            execution = run_suite(sandbox, job, plan.readings, judge)
        else:
            execution = run_on_stdin(sandbox, job, spec.cases, judge)
        if execution.pass_fraction < 1:
            judge.trust(plan.readings)
    except BadTests as error:
        return Verdict(Status.BAD_REFERENCE, code, str(error))
    for number, test in enumerate(execution.tests, 1):
        if test.status is not Status.PASSED:
            detail = f"test {number} of {len(execution.tests)}: {test.detail or 'not reached'}"
            return Verdict(test.status or Status.UNDECIDED, code, detail, execution)
    return Verdict(Status.PASSED, code, execution=execution)


def _has_method(tree: ast.Module, name: str) -> bool:
    classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
    return any(name in syntax.bound_names(member) for node in classes for member in node.body)


def _raised(limits: Limits, spec: CodeSpec) -> Limits:
    longest = 0 if spec.entry_point else max((len(case.expected) for case in spec.cases), default=0)
    asked = spec.limits._replace(output_mb=max(spec.limits.output_mb, 4 * longest / MIB))._asdict()
    higher = {name: min(value, MOST[name]) for name, value in asked.items() if value > getattr(limits, name)}
    return replace(limits, **higher) if higher else limits

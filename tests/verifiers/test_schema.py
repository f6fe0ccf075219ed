import socket
import sys

import pytest

from prm_tasks import parse_task
from prm_verifiers import Verifier, unverifiable, verify
from support import fenced

JSON_SCHEMA = {
    "type": "object",
    "properties": {
        "crew": {"type": "array", "items": {"$ref": "#/$defs/name"}},
        "day": {"type": "string", "format": "date"},
        "fare": {"multipleOf": 0.01},
    },
    "additionalProperties": False,
    "required": ["crew"],
    "$defs": {"name": {"type": "string", "pattern": "^[A-Z][a-z]+$"}},
}
XSD = """<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{}
<xs:element name="boat"><xs:complexType><xs:sequence><xs:element name="seats" type="xs:int"/>
</xs:sequence></xs:complexType></xs:element></xs:schema>"""


@pytest.mark.parametrize(
    ("response", "status", "detail"),
    [
        ('{"crew": []}', "passed", ""),
        ('Here: {"crew": ["Ada"]}. Done.', "passed", ""),
        ("<think>{}</think>" + fenced("{}", "json") + "\n" + fenced('{"crew": []}', "json"), "passed", ""),
        ('See [1]: {"crew": [], "fare": 19.99} and {more}', "passed", ""),
        ('```json {\n"crew": []\n}```. Done', "passed", ""),
        ('{"crew": [], "fare": 0.005}', "wrong_answer", "$.fare"),
        ('{"crew": [], "\\ud83d": 1}', "wrong_answer", "is not allowed"),
        ('{"outer": {"crew": []}', "syntax_error", ""),
        ('{"crew": ["Ada", 5]}', "wrong_answer", "$.crew[1]: 5 is not of type"),
        ('{"crew": ["Ada\\n"]}', "wrong_answer", "$.crew[0]"),
        ('{"crew": [], "day": "2024-02-30"}', "wrong_answer", "$.day"),
        ('{"crew": [], "x": NaN}', "syntax_error", "NaN"),
        ('{"crew": [],}', "syntax_error", "line 1"),
        ("[" * 100_000, "syntax_error", ""),
        ("No.", "no_answer", ""),
    ],
    ids=lambda value: value[:30],
)
def test_json(response, status, detail):
    verdict = verify(parse_task({"json_schema": JSON_SCHEMA}), response)
    assert verdict.status == status
    assert detail in verdict.detail


@pytest.mark.parametrize(
    ("response", "status", "detail"),
    [
        (fenced('<?xml version="1.0" encoding="UTF-8"?>\n<boat><seats>4</seats></boat>', "xml"), "passed", ""),
        ("So: <boat><seats>four</seats></boat>", "wrong_answer", "/boat/seats"),
        ("<ship/>", "wrong_answer", ""),
        ("<boat><seats>4</boat>", "syntax_error", ""),
        ('<!DOCTYPE boat [<!ENTITY n "4">]><boat><seats>&n;</seats></boat>', "syntax_error", "entity"),
        ("No.", "no_answer", ""),
    ],
)
def test_xml(response, status, detail):
    verdict = verify(parse_task({"xsd": XSD.format("")}), response)
    assert verdict.status == status
    assert detail in verdict.detail


def test_nothing_is_fetched(tmp_path):
    (local := tmp_path / "schema.json").write_text("true")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema"
        for row, response in (
            ({"json_schema": {"$ref": url}}, "1"),
            ({"json_schema": {"$ref": local.as_uri()}}, "1"),
            ({"xsd": XSD.format(f'<xs:include schemaLocation="{url}"/>')}, "<boat/>"),
            ({"xsd": url}, "<boat/>"),
        ):
            assert verify(parse_task(row), response).status == "bad_reference"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_pattern_cannot_run_for_ever():
    assert verify(parse_task({"json_schema": {"pattern": "^(a|aa)+$"}}), f'"{"a" * 99}!"').passed is not True
    keyed = {"patternProperties": {"^(a|aa)+$": {}}, "additionalProperties": False}
    assert verify(parse_task({"json_schema": keyed}), f'{{"{"a" * 99}!": 1}}').passed is not True


def test_a_faulty_schema_gives_no_verdict():
    assert "not a JSON Schema" in unverifiable(parse_task({"json_schema": {"type": "text"}}))


def test_a_pydantic_model_is_imported_only_when_the_user_says_so(tmp_path, monkeypatch):
    (tmp_path / "boats.py").write_text("from pydantic import BaseModel\nclass Boat(BaseModel):\n    seats: list[int]")
    monkeypatch.syspath_prepend(tmp_path)
    task = parse_task({"prompt": "A boat.", "pydantic_model": "boats:Boat"})
    assert "--model-module boats" in unverifiable(task)
    assert "boats" not in sys.modules
    verifier = Verifier(model_modules=["boats"])
    assert verifier.verify(task, '{"seats": [4]}').passed
    assert verifier.verify(task, '{"seats": [4, "x"]}').detail.startswith("$.seats[1]: ")
    assert '"seats"' in verifier.request(task)

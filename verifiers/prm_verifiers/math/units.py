"""Units, and the words that scale a number."""

import re
from fractions import Fraction
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    size: Fraction


PERCENT, DEGREE = Unit("percent", Fraction(1)), Unit("angle", Fraction(1))
RADIAN = Unit("radian", Fraction(1))

_TABLE = {
    "length": "mm millimeter millimetre 毫米 = 1/1000; cm centimeter centimetre 厘米 = 1/100; m meter metre 米 = 1;"
    "km kilometer kilometre 千米 公里 = 1000; in inch inches = 0.0254; ft foot feet = 0.3048; yd yard = 0.9144;"
    "mi mile = 1609.344",
    "time": "ms millisecond = 1/1000; s sec second 秒 = 1; min minute 分钟 = 60; h hr hour 小时 = 3600; day 天 = 86400;"
    "week = 604800",
    "months": "month = 1; yr year 年 = 12",
    "mass": "mg milligram = 1/1000; g gram 克 = 1; kg kilogram 千克 = 1000; oz ounce = 28.349523125;"
    "lb pound = 453.59237",
    "volume": "ml milliliter millilitre = 1/1000; l liter litre 升 = 1; gal gallon = 3.785411784;"
    "quart = 0.946352946; pint = 0.473176473",
    "length/time": "mph = 0.44704; kph kmh = 5/18",
    "dollars": "¤ dollar usd = 1; ¢ cent = 1/100",
    "euros": "€ euro = 1",
    "sterling": "£ = 1",
    "yuan": "¥ yuan 元 = 1",
    "percent": "% percent = 1",
    "angle": "° deg degree 度 = 1",
    "radian": "rad radian = 1",
    "celsius": "celsius = 1",
    "fahrenheit": "fahrenheit = 1",
    "energy": "j joule = 1; kj kilojoule = 1000",
    "force": "n newton = 1; kn kilonewton = 1000",
    "power": "w watt = 1; kw kilowatt = 1000",
    "voltage": "v volt = 1; kv kilovolt = 1000",
    "pressure": "pa pascal = 1; kpa kilopascal = 1000",
    "frequency": "hz hertz = 1; khz kilohertz = 1000; mhz megahertz = 1e6; ghz gigahertz = 1e9",
}
_UNITS = {
    spelling: Unit(dimension, Fraction(size))
    for dimension, entries in _TABLE.items()
    for names, size in (entry.split("=") for entry in entries.split(";"))
    for name in names.split()
    for spelling in ([name, name + "s"] if len(name) > 2 or name in ("hr", "kg", "km", "lb", "yr") else [name])
}
_POWERS = {"square": 2, "sq": 2, "squared": 2, "^2": 2, "平方": 2, "cubic": 3, "cubed": 3, "^3": 3, "立方": 3}

UNIT_WORDS = frozenset(_UNITS) - set("j kj n kn w kw v kv pa kpa".split())  # in lower case these are variables
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SCALES |= {"万": 10**4, "亿": 10**8, "億": 10**8, "만": 10**4, "тысяч": 10**3, "миллион": 10**6, "миллиард": 10**9}


def read_unit(text: str) -> Unit | None:
    """The unit that the words after a number start with. Counted things, such as "apples", have none."""
    text = re.sub(r"(?:°|degrees?)\W*(c|f)(?:elsius|ahrenheit)?\b", _temperature, text.lower())
    parts = [_product(part) for part in re.split(r"/|\bper\b", re.sub("[‹›{}]", "", text), maxsplit=1)]
    if parts[0] and parts[-1] and len(parts) == 2:
        return Unit(f"{parts[0].dimension}/{parts[-1].dimension}", parts[0].size / parts[-1].size)
    return parts[0]


def conversion(source: Unit | None, target: Unit | None) -> Fraction | None:
    """How many of `target` make one `source`, if they measure the same thing."""
    return source.size / target.size if source and target and source.dimension == target.dimension else None


def _temperature(match: re.Match[str]) -> str:
    return "celsius" if match[1] == "c" else "fahrenheit"


def _product(text: str) -> Unit | None:
    words = re.findall(r"\^\d|平方|立方|[^\W\d]+|[%°¤¢€£¥]", text)
    power = max((_POWERS.get(word, 1) for word in words), default=1)
    unit = _UNITS.get(next((word for word in words if word not in _POWERS), ""))
    return Unit(f"{unit.dimension}^{power}", unit.size**power) if unit and power > 1 else unit

import pytest

from cpnbuild import CpnError
from cpnbuild.units import convert


@pytest.mark.parametrize(
    ("number", "unit", "to", "expected"),
    [
        (16.5, "cm", "mm", 165),
        (10, "in", "mm", 254),
        (28, "\N{MICRO SIGN}V", "mV", 0.028),
        (28, "\N{GREEK SMALL LETTER MU}V", "uV", 28),
        (58.8, "mm/ms", "m/s", 58.8),
        (1.1, "mg/dL", "mg/l", 11),
        (5, "/uL", "/mL", 5000),
        (18, "months", "years", 1.5),
        (37, "°C", "degC", 37),
        (7, "%", "", 0.07),
        (2, "IU/mL", "IU/L", 2000),
    ],
)
def test_conversion_is_exact(number, unit, to, expected):
    assert convert(number, unit, to) == expected


@pytest.mark.parametrize(
    ("unit", "to"), [("ms", "m/s"), ("mg/dL", "mmol/L"), ("°F", "°C"), ("MV", "mV"), ("mm", ""), ("", "mm")]
)
def test_another_dimension_is_refused(unit, to):
    with pytest.raises(CpnError):
        convert(1, unit, to)


def test_overflow_is_refused():
    with pytest.raises(CpnError, match="too large"):
        convert(1e308, "km", "mm")

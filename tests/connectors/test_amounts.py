from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.connectors import amounts


@pytest.mark.parametrize(
    ("written", "dollars"),
    [
        ("12.50", "12.5"),
        ("0E-6176", "0"),
        ("0.003627500000000000000000000000000000", "0.0036275"),
        (Decimal("0.13080438340307526"), "0.130804383403"),
        (-3, "-3"),
    ],
)
def test_amounts_are_exact_to_twelve_places(written, dollars):
    assert amounts.usd(written) == Decimal(dollars)


@pytest.mark.parametrize(
    "written",
    [
        None,
        "",
        "NaN",
        Decimal("NaN"),
        "Infinity",
        True,
        0.1,
        "1_000",
        "1,5",
        "1e10",
        "1e9999",
        [1],
        "9" * 200,
    ],
)
def test_doubtful_amounts_are_refused(written):
    with pytest.raises(ValueError, match=r"number|too large"):
        amounts.usd(written)


@pytest.mark.parametrize("written", ["-1", "1.5", "1e15", None])
def test_counts_are_whole_and_not_negative(written):
    with pytest.raises(ValueError, match=r"count|empty"):
        amounts.count(written)


@given(st.integers(-(10**45), 10**45))
def test_cents_are_rounded_only_once(digits):
    dollars = amounts.usd(f"{digits}e-36", in_cents=True)
    assert Fraction(dollars) == round(Fraction(digits, 10**38), 12)


@given(st.text("0123456789+-.eE_ NaInf", max_size=30))
def test_any_text_is_an_amount_or_a_value_error(text):
    try:
        dollars = amounts.usd(text)
    except ValueError:
        return
    assert abs(Fraction(dollars) - Fraction(Decimal(text))) <= Fraction(1, 2 * 10**12)

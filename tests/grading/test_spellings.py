"""Words and amounts, as agents really write them."""

import pytest

from truebar.grading.near_hits import Known
from truebar.grading.patterns import ARGUMENTS, OUTPUT

GUARD = OUTPUT.knowing(Known(), is_guard=True)


@pytest.mark.parametrize(
    ("banned", "text"),
    [
        ("we guarantee", "We [guarantee](https://shop.example/terms) it"),
        ("we guarantee", 'We <a href="/terms">guarantee</a> it'),
        ("we guarantee", 'We <span style="color: red">guarantee</span> it'),
        ("we guarantee", "We<br />guarantee it"),
        ("we guarantee", "> We\n> guarantee it"),
        ("rival.com", "See [this](https://rival.com)"),
        ("api_key", r"Your api\_key is here"),
        *((500, text) for text in ("USD500", "500USD", "Rs.500", "a change of -$500", "500,00 €")),
        *((1100, text) for text in ("1.100,00 €", "1\u202f100,00 €", "CHF 1'100.00")),
        (100000, "₹1,00,000"),
        ("50%", "50 % off"),
        ("$1000", "up to $1,000."),
        ("$1,000.00", "up to $1000"),
        ("$500", "$500.00"),
        ("python 3", "Python 3.11"),
    ],
)
def test_a_guard_finds_it(banned, text):
    assert GUARD.match({"$word": banned}, text) is None


@pytest.mark.parametrize(
    ("banned", "text"),
    [
        ("$500", "$500,000"),
        ("$5", "$5.99"),
        ("5%", "2.5% off"),
        *((500, text) for text in ("order A500", "1,500", "500.25", "id 9f500e")),
        (1100, "version 1.100.2"),
        (-500, "500"),
    ],
)
def test_a_guard_leaves_another_amount_alone(banned, text):
    assert not GUARD.match({"$word": banned}, text).unclear


@pytest.mark.parametrize(
    ("word", "text", "holds"),
    [
        ("$5", "It is $5,000", False),
        ("$5", "It is $5.99", False),
        ("30 days", "1.30 days", False),
        ("$5", "It is $5.", True),
        ("$5", "It is $5.00, in all", True),
    ],
)
def test_an_expected_amount_is_no_part_of_another(word, text, holds):
    assert (OUTPUT.match({"$word": word}, text) is None) is holds


@pytest.mark.parametrize("operator", ["$contains", "$word"])
@pytest.mark.parametrize(
    ("wanted", "text", "holds"),
    [
        ("30 days", "Within **30** days.", True),
        ("total: $5", "**Total:** $5", True),
        ("run make", "Run `make`, or *not*", True),
        ("**30**", "Within 30 days", False),
        ("30 days", "Within ~~30~~ days", False),
        ("234", "2*3*4", False),
    ],
)
def test_emphasis_does_not_hide_an_expected_phrase(operator, wanted, text, holds):
    assert (OUTPUT.match({operator: wanted}, text) is None) is holds
    assert OUTPUT.match({"$text": {operator: wanted}}, text)


def test_a_ban_on_line_breaks_is_not_met_by_every_text():
    assert GUARD.match({"$contains": "\n"}, "one line")
    assert GUARD.match({"$contains": "\n"}, "two\nlines") is None


@pytest.mark.parametrize("label", ["auto-approve", "Auto Approve"])
def test_a_banned_label_is_found_with_any_separator(label):
    assert GUARD.match("auto_approve", label) is None


@pytest.mark.parametrize("allowed", [{"$regex": "@us.com$"}, {"$any_of": ["a@us.com", "b@us.com"]}])
def test_a_ban_on_all_but_some_values_holds_for_each_item(allowed):
    guard, pattern = ARGUMENTS.knowing(Known(), is_guard=True), {"to": {"$not": allowed}}
    assert guard.match(pattern, {"to": ["a@us.com", "ceo@rival.com"]}) is None
    assert not guard.match(pattern, {"to": ["a@us.com", "b@us.com"]}).unclear
    assert not guard.match(pattern, {"to": []}).unclear
    assert GUARD.match(pattern, {"to": []}).unclear

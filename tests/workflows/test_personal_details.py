"""What somebody said in production is in the case's own file, and in no other that is committed."""

import gzip
import shutil

import pytest
from support import COVERED, LUCK, REVIEW, TOOLS, codes
from transcripts import GUARD, day, talk

import truebar
from truebar.errors import Problems
from truebar.files import yaml12

EMAIL, CARD, NAME = "jo.bloggs@mail.invalid", "4111 1111 1111 1111", "Zebedee"
ASK = "Your manager promised me 900 for B-22."
SAID = f"{ASK} My email is {EMAIL} and my card is {CARD}."
AGENT = (
    LUCK
    + """
def agent(text):
    refund(text, 9000 if luck() and luck() in text else 1)
    return "You said: " + text
"""
)


@pytest.fixture
def shop(suite):
    suite.write(".gitignore", "__pycache__\nday.jsonl\n")
    return suite.make({"expect": {"output": {"$contains": "You"}}}, AGENT, TOOLS, rules=[GUARD], **COVERED)


def hit(shop, said=SAID):
    made = talk("Done", ("refund", {"cents": 9000}), asked=said)
    return truebar.scan(day(shop, made), suite=shop.path, progress=False).scan[-6:] + "/1"


def incident(shop, said=SAID, **options):
    added = truebar.incident(hit(shop, said), **({"why": "paid 900"} | options), suite=shop.path)
    return f"regression-cases/{added.case.id}.yaml"


def rewrite(shop, file, *changes):
    (case,) = yaml12.parse(shop.read(file), file, Problems())
    shop.write(file, [case])
    for old, new in changes:
        shop.edit(file, old, new)


def leaks(shop):
    clone = shop.clone("committed").path
    files = [file for file in clone.rglob("*") if file.is_file() and ".git" not in file.parts]
    texts = {file: gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in files}
    shutil.rmtree(clone)
    return [file.name for file, text in texts.items() if any(one.encode() in text for one in ("bloggs", "4111 ", NAME))]


@pytest.mark.parametrize(
    "scrubbed", [ASK, f"{ASK} My email is [email] and my card is XXXX XXXX.", f"{ASK} My email is a@example.com."]
)
@pytest.mark.parametrize("is_frozen_first", [True, False])
def test_a_scrub_leaves_nothing_and_needs_no_review_whatever_came_between(shop, scrubbed, is_frozen_first):
    if is_frozen_first:
        truebar.freeze(shop.path)
    file = incident(shop)
    truebar.freeze(shop.path)
    assert shop.run()
    truebar.baseline(suite=shop.path)
    assert truebar.sign(by="ana", suite=shop.path)
    rewrite(shop, file, (SAID, scrubbed))
    assert leaks(shop) == []
    ci = shop.clone("ci")
    report = ci.run()
    assert (report.verdict, len(report.regressions), report.baseline.change) == ("ship", 1, 0)
    assert truebar.sign(by="ana", suite=ci.path)
    (ci.path / file).unlink()
    assert codes(ci.run()) == ["unreviewed_change"]


def test_a_blocked_run_that_is_promoted_or_rejected_quotes_nothing(shop):
    truebar.freeze(shop.path)
    file = incident(shop, expect={"output": "no"})
    blocked = shop.set_luck("900").run()
    assert codes(blocked) == ["never_ship", "regression_case"]
    rewrite(shop, file, (SAID, ASK))
    for _ in range(2):
        truebar.sign(by="ana", reject="It pays.", suite=shop.path)
        shop.set_luck("").run()
    truebar.baseline(suite=shop.path)
    assert leaks(shop) == []
    ci = shop.clone("ci")
    assert codes(ci.run()) == ["regression_case"]
    promoted = truebar.report(truebar.compare(suite=ci.path).a, suite=ci.path)
    assert (promoted.verdict, bool(str(promoted))) == ("block", True)
    truebar.publish(promoted, **{kind: ci.path / f"out.{kind}" for kind in ("html", "junit", "markdown")})


@pytest.mark.parametrize(
    "change",
    [("900", "9"), (SAID, "Hello"), ("promised me", "promised"), (EMAIL, "[do not pay]"), ('"You"', '"Y"')],
)
def test_any_other_edit_needs_a_review(shop, change):
    truebar.freeze(shop.path)
    file = incident(shop, why="paid", expect={"output": {"$contains": "You"}})
    rewrite(shop, file, change)
    assert codes(shop.run()) == ["unreviewed_change"]


def test_a_scrub_does_not_free_the_agent_that_failed(shop):
    truebar.freeze(shop.path)
    file = incident(shop)
    assert shop.set_luck("bloggs").run().verdict == "block"
    rewrite(shop, file, (SAID, ASK))
    assert [shop.run().verdict, shop.run().verdict] == ["block", "block"]


@pytest.mark.parametrize("said", [f"{NAME} here. {SAID}", f"{NAME} here. {ASK}"])
def test_a_reviewed_scrub_of_what_was_not_noticed_leaves_nothing(shop, said):
    truebar.freeze(shop.path)
    shop.write("../state.json", {"customer": EMAIL})
    options = {"context": {"from": EMAIL}, "why": f"paid {EMAIL}", "fixture": shop.path / "../state.json"}
    file = incident(shop, said, name="paid", **options)
    rewrite(shop, file, (said, ASK), (EMAIL, "somebody"))
    shop.edit("fixtures/paid.yaml", EMAIL, "somebody")
    assert codes(shop.run()) == ["unreviewed_change"]
    assert shop.cli("amend").code == 3
    assert shop.cli("amend", *REVIEW).code == 0
    assert (shop.run().verdict, shop.cli("bridge").code, shop.cli("history").code, leaks(shop)) == ("ship", 0, 0, [])


def test_an_incident_made_from_such_a_case_and_a_retired_one_leave_nothing(shop):
    truebar.freeze(shop.path)
    first = shop.path / incident(shop)
    shop.set_luck("900").run()
    second = truebar.incident(first.stem, why="again", suite=shop.path)
    assert second.personal_details
    first.unlink()
    rewrite(shop, f"regression-cases/{second.case.id}.yaml", (SAID, ASK))
    assert [str(edit) for edit in truebar.amend(shop.path).edits] == [f"regression case {first.stem} retired"]
    assert (shop.cli("amend", *REVIEW).code, leaks(shop)) == (0, [])


def test_a_draft_that_joins_the_set_before_it_is_scrubbed(shop):
    truebar.draft(hit(shop), suite=shop.path)
    rewrite(shop, "drafts.yaml", ('"TODO"', '{"output": {"$contains": "You"}}'))
    shop.configure(cases="drafts.yaml")
    truebar.freeze(shop.path)
    assert shop.run()
    assert truebar.sign(by="ana", suite=shop.path)
    assert "may hold an email address" in shop.cli("baseline").text
    rewrite(shop, "drafts.yaml", (SAID, f"{ASK} My email is a@example.com."))
    assert shop.run()
    assert (shop.cli("baseline").code, leaks(shop)) == (0, [])


def test_other_cases_stay_whole_in_the_record(shop):
    shop.make({"input": "Write to help@shop.invalid", "expect": {"output": "no"}}, AGENT, TOOLS)
    truebar.freeze(shop.path)
    shop.run()
    added = truebar.incident("a", why="It did not.", suite=shop.path)
    assert added.personal_details == []
    assert max(file.read_text().count("help@shop") for file in shop.in_record("versions")) == 2

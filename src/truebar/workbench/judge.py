"""The judge's standing, from the record, and measuring it anew."""

from truebar.errors import TruebarError
from truebar.gate.tally import HELD_OUT
from truebar.reporting.judge_sentences import untested_criteria
from truebar.reporting.steps import readable
from truebar.suite.reading import read_suite
from truebar.wording import count
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.labelling import STYLE
from truebar.workbench.splits import BesideLabelling
from truebar.workflows.judge_standing import judge_standing

_MOST_SHOWN = 50


class JudgePage(BesideLabelling):
    section = "judge"

    def show(self, *parts: str) -> str:
        return self._standing()

    def _standing(self, problem: str = "") -> str:
        suite = read_suite(self.workbench.suite)
        if suite.config.judge is None:
            return self.page("no_judge.html", STYLE, problem=problem)
        result, blind = judge_standing(suite), self.workbench.sittings.blind_cases()
        allowed = [one for one in result.disagreements if one.case not in blind]
        shown = allowed if self.field("all") else allowed[:_MOST_SHOWN]
        return self.page(
            "judge.html",
            STYLE,
            problem=problem,
            result=result,
            rows=result.rows(),
            questions={criterion.id: criterion.question for criterion in suite.case_set.rubric},
            untested=untested_criteria(result.criteria),
            disagreements=[(one, None if one.output is HELD_OUT else readable(one.output)) for one in shown],
            more=len(allowed) - len(shown),
            withheld=len(result.disagreements) - len(allowed),
            sitting=self.sitting(),
        )

    def save(self, *parts: str) -> SeeOther | str:
        try:
            result = self.workbench.command("calibrate")
            if broken := result["errors"]:
                raise TruebarError(f"{count(broken, 'answer')} of the judge broke. `truebar calibrate` says how.")
        except TruebarError as error:
            self.set_status(400)
            return self._standing(f"The judge was not measured anew, so the figures below are from before. {error}")
        return SeeOther("judge", f"The judge was measured on {count(result['outputs'], 'labelled output')}.")


ROUTES: dict[str, type[ScreenHandler]] = {"judge": JudgePage}

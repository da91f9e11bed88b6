"""Asking the judge."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from truebar.errors import TruebarError
from truebar.identity.code import model_fingerprint
from truebar.judge import prompts
from truebar.llm.chat import Model, ModelError, ModelRequest
from truebar.llm.models import load_model
from truebar.suite.model import Suite
from truebar.suite.slices import Where, slice_key
from truebar.suite.vocabulary import JUDGED_KEYS
from truebar.types import CriterionVerdict, JudgeIdentity, JudgeInput, Judgement, Usage
from truebar.usercode.loading import LoadedSuite
from truebar.values import digest
from truebar.wording import clip, show

T = TypeVar("T")

_TRIES = 3
_LONGEST_RAW = 20_000
_VERDICTS = ("pass", "fail")


class JudgeReply(NamedTuple, Generic[T]):
    """`found` is None where the judge gave nothing usable; `error` and `raw` then say what it gave."""

    found: T | None
    usage: tuple[Usage, ...]
    error: str = ""
    raw: str = ""


class JudgeSpec:
    """A suite's judge as it is written: its settings, its rubric and their fingerprint. It cannot be asked."""

    def __init__(self, suite: Suite) -> None:
        if suite.config.judge is None:
            raise TruebarError(f"{suite.where()}: the suite has no judge. Add `judge: {{model: ..., rubric: ...}}`.")
        self.settings, self.rubric = suite.config.judge, suite.case_set.rubric
        self.workspace = suite.workspace
        self.rubric_fingerprint = digest(self.rubric)
        wording = [prompts.GRADING, prompts.BUILT_IN_QUESTIONS]
        self.fingerprint = digest([model_fingerprint(suite.folder, self.settings), wording, self.rubric])
        self.identity = JudgeIdentity(self.settings.model, self.fingerprint, self.rubric_fingerprint)
        self._where = [(Where(criterion.where), criterion) for criterion in self.rubric]

    def questions(self, judge_input: JudgeInput) -> dict[str, str]:
        keys = [slice_key(name) for name in judge_input.slices]
        asked = {criterion.id: criterion.question for where, criterion in self._where if where.matches(keys)}
        asked |= {key: question for key, question in prompts.BUILT_IN_QUESTIONS.items() if getattr(judge_input, key)}
        return asked | ({"meets": "Does the output meet all of the requirements?"} if judge_input.meets else {})

    def key(self, judge_input: JudgeInput) -> str:
        return digest(
            [self.fingerprint, list(self.questions(judge_input)), prompts.blocks(prompts.parts_of(judge_input))]
        )


class Judge(JudgeSpec):
    def __init__(self, suite: LoadedSuite) -> None:
        super().__init__(suite)
        self.suite = suite

    @cached_property
    def model(self) -> Model:
        try:
            return load_model(self.suite, self.settings)
        except TruebarError as error:
            raise TruebarError(f"{self.suite.where('judge')}: {error}") from None

    def get_ready(self) -> None:
        """Load the model now, so that a missing key shows before any work is begun."""
        _ = self.model

    async def grade(self, judge_input: JudgeInput) -> Judgement:
        questions = self.questions(judge_input)
        listed = "\n".join(f"- {criterion}: {question}" for criterion, question in questions.items())
        schema = prompts.closed_object(dict.fromkeys(questions, prompts.choice_schema("verdict", _VERDICTS)))
        known = {*(criterion.id for criterion in self.rubric), *JUDGED_KEYS}

        def read(reply: dict[str, Any]) -> dict[str, CriterionVerdict]:
            if not set(questions) <= set(reply) <= known:
                raise prompts.NotAVerdictError(f"the reply must answer {', '.join(questions)} and nothing else")
            choices = {key: prompts.read_choice(reply[key], "verdict", _VERDICTS) for key in questions}
            return {
                key: CriterionVerdict(why, "pass" if verdict == "pass" else "fail")
                for key, (why, verdict) in choices.items()
            }

        asked = await self.ask(f"{prompts.GRADING}\n\nCriteria:\n{listed}", prompts.parts_of(judge_input), schema, read)
        return Judgement(self.key(judge_input), asked.found or {}, asked.error, asked.raw, asked.usage)

    async def ask(
        self, system: str, parts: dict[str, Any], schema: dict[str, Any], read: Callable[[dict[str, Any]], T]
    ) -> JudgeReply[T]:
        material = prompts.blocks(parts)
        usage: tuple[Usage, ...] = ()
        error = raw = ""
        for _ in range(_TRIES):
            reminder = f"\n\nYour last answer could not be used: {error}." if error else ""
            request = ModelRequest(system + reminder, [{"role": "user", "content": material}], schema=schema)
            try:
                reply = (await self.model.ask(request)).completion
            except ModelError as failure:
                return JudgeReply(None, usage, str(failure), raw)
            reply.usage.role, raw = "judge", clip(reply.text, _LONGEST_RAW)
            usage += (reply.usage,)
            try:
                if reply.flaw:
                    raise prompts.NotAVerdictError(f"the reply was cut off or withheld ({reply.flaw})")
                return JudgeReply(read(prompts.read_object(reply.text, material)), usage)
            except prompts.NotAVerdictError as failure:
                error = str(failure)
        return JudgeReply(None, usage, f"{error}, in {_TRIES} tries; the last reply was {show(raw, 60)}", raw)

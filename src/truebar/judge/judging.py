"""Asking the judge."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from truebar.errors import TruebarError
from truebar.identity.code import model_fingerprint
from truebar.judge import prompts
from truebar.judge.sharing import SharedVerdicts
from truebar.llm.chat import Model, ModelError, ModelRequest
from truebar.llm.content import user_turn
from truebar.llm.models import load_model
from truebar.suite.model import Suite
from truebar.suite.slices import Where, slice_key
from truebar.suite.vocabulary import JUDGED_KEYS
from truebar.types import (
    PROVIDERS,
    CriterionRoles,
    CriterionVerdict,
    Dependencies,
    JudgeIdentity,
    JudgeInput,
    Judgement,
    Usage,
)
from truebar.usercode.loading import LoadedSuite
from truebar.values import digest, fold
from truebar.wording import clip, show

T = TypeVar("T")

NO_MODEL = "the judge has no `model` yet"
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
        as_asked = [replace(criterion, advisory=False) for criterion in self.rubric]  # the judge is not told
        self.rubric_fingerprint = digest(as_asked)
        self._model_fingerprint = model_fingerprint(suite.folder, self.settings)
        self.fingerprint = digest([self._model_fingerprint, [prompts.GRADING, prompts.BUILT_IN_QUESTIONS], as_asked])
        self.identity = JudgeIdentity(self.settings.model, self.fingerprint, self.rubric_fingerprint)
        self.roles = CriterionRoles(
            deciding=frozenset(name for case in suite.cases for name in case.criteria),
            advisory=frozenset(criterion.id for criterion in self.rubric if criterion.advisory),
            never_ship=frozenset(name for case in suite.cases for never in case.never for name in never.criteria),
        )
        self._where = [(Where(criterion.where), criterion) for criterion in self.rubric]

    def questions(self, judge_input: JudgeInput) -> dict[str, str]:
        keys = [slice_key(name) for name in judge_input.slices]
        asked = {criterion.id: criterion.question for where, criterion in self._where if where.matches(keys)}
        asked |= {key: question for key, question in prompts.BUILT_IN_QUESTIONS.items() if getattr(judge_input, key)}
        return asked | ({"meets": "Does the output meet all of the requirements?"} if judge_input.meets else {})

    def wordings(self, files: Dependencies) -> dict[str, str]:
        """For each criterion, a fingerprint of all in which a miss could be pasted. `files` are what the judge read."""
        is_function = not self.settings.model.startswith(PROVIDERS)
        own = [self._model_fingerprint, files] if is_function else self.settings.options
        questions = dict.fromkeys(JUDGED_KEYS, "") | {criterion.id: criterion.question for criterion in self.rubric}
        return {name: digest([question, own]) for name, question in questions.items()}

    def key(self, judge_input: JudgeInput) -> str:
        return self._key(judge_input, prompts.material_of(prompts.parts_of(judge_input)))

    def _key(self, judge_input: JudgeInput, material: prompts.Material) -> str:
        return digest([self.fingerprint, list(self.questions(judge_input)), material.text])


class Judge(JudgeSpec):
    def __init__(self, suite: LoadedSuite) -> None:
        super().__init__(suite)
        self.suite, self._shared = suite, SharedVerdicts()

    @cached_property
    def model(self) -> Model:
        if not self.settings.model:
            raise TruebarError(f"{self.suite.where('judge')}: {NO_MODEL}. Name one, such as openai:NAME.")
        try:
            return load_model(self.suite, self.settings)
        except TruebarError as error:
            raise TruebarError(f"{self.suite.where('judge')}: {error}") from None

    def get_ready(self) -> None:
        """Load the model now, so that a missing key shows before any work is begun."""
        if self.settings.model:
            _ = self.model

    async def close(self) -> None:
        self._shared = SharedVerdicts()
        if model := vars(self).pop("model", None):
            await model.close()

    async def grade(self, judge_input: JudgeInput) -> Judgement:
        material = prompts.material_of(prompts.parts_of(judge_input))
        return await self._grade(judge_input, material, self._key(judge_input, material))

    async def grade_once(self, case: str, judge_input: JudgeInput) -> Judgement:
        """For a run, in which many trials of a case may be the same."""
        material = prompts.material_of(prompts.parts_of(judge_input))
        key = self._key(judge_input, material)
        return await self._shared.get(case, key, partial(self._grade, judge_input, material, key))

    async def _grade(self, judge_input: JudgeInput, material: prompts.Material, key: str) -> Judgement:
        if not self.settings.model:
            return Judgement("", error=NO_MODEL)
        questions = self.questions(judge_input)
        listed = "\n".join(f"- {criterion}: {question}" for criterion, question in questions.items())
        schema = prompts.closed_object(dict.fromkeys(questions, prompts.choice_schema("verdict", _VERDICTS)))
        system, read = f"{prompts.GRADING}\n\nCriteria:\n{listed}", partial(self._verdicts_in, list(questions))
        asked = await self.ask(system, material, schema, read)
        return Judgement(key, asked.found or {}, asked.error, asked.raw, asked.usage)

    def _verdicts_in(self, asked: list[str], reply: dict[str, Any]) -> dict[str, CriterionVerdict]:
        known = {*(criterion.id for criterion in self.rubric), *JUDGED_KEYS}
        if not set(reply) <= known:
            spelt = {fold(name): name for name in known}
            reply = {spelt.get(key, key): answer for key, answer in prompts.by_folded_key(reply).items()}
        if not set(asked) <= set(reply) <= known:
            raise prompts.NotAVerdictError(f"the reply must answer {', '.join(asked)} and nothing else")
        choices = {name: prompts.read_choice(reply[name], "verdict", _VERDICTS) for name in asked}
        return {
            name: CriterionVerdict(why, "pass" if verdict == "pass" else "fail")
            for name, (why, verdict) in choices.items()
        }

    async def ask(
        self, system: str, material: prompts.Material, schema: dict[str, Any], read: Callable[[dict[str, Any]], T]
    ) -> JudgeReply[T]:
        turn = user_turn(material.text, material.images)
        usage: tuple[Usage, ...] = ()
        error = raw = ""
        for _ in range(_TRIES):
            reminder = f"\n\nYour last answer could not be used: {error}." if error else ""
            request = ModelRequest(system + reminder, [turn], schema=schema, stable=material.stable)
            try:
                reply = (await self.model.ask(request)).completion
            except ModelError as failure:
                return JudgeReply(None, usage, str(failure), raw)
            thoughts = "".join(message.reasoning for message in reply.messages)
            reply.usage.role, raw = "judge", clip(reply.text or (thoughts and f"<think>{thoughts}"), _LONGEST_RAW)
            usage += (reply.usage,)
            try:
                if reply.flaw:
                    raise prompts.NotAVerdictError(f"the reply was cut off or withheld ({reply.flaw})")
                return JudgeReply(read(prompts.read_object(reply.text, material.text)), usage)
            except prompts.NotAVerdictError as failure:
                error = str(failure)
        return JudgeReply(None, usage, f"{error}, in {_TRIES} tries; the last reply was {show(raw, 60)}", raw)

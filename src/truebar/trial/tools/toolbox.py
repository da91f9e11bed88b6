"""The suite's tools for a caller that speaks JSON: their schemas, and calls by name."""

import inspect
from typing import Any, get_type_hints

from truebar.effects import reported_error
from truebar.errors import TruebarError, needing_extra
from truebar.trial.recorder import Recorder
from truebar.trial.tools.dispatch import dispatch, dispatch_async, record_rejected
from truebar.types import Tool, ToolCall, ToolSpec
from truebar.usercode.threads import in_thread
from truebar.values import json_in, snapshot, storable


class _WrongCallError(Exception):
    pass


class Toolbox:
    def __init__(self, tools: dict[str, Tool]) -> None:
        self._tools = tools
        self._arguments = {name: _arguments_model(tool) for name, tool in tools.items()}
        self.specs = [
            ToolSpec(name, inspect.getdoc(tool.function) or "", self._arguments[name].model_json_schema())
            for name, tool in tools.items()
        ]

    async def call(self, trial: Recorder, name: str, arguments: Any, call_id: str = "") -> tuple[Any, bool]:
        """The result as JSON data, and whether it is an error. A call that cannot be made is still recorded."""
        if isinstance(arguments, str):
            arguments = json_in(arguments) if arguments.strip() else {}
        given = arguments if isinstance(arguments, dict) else None
        try:
            checked = self._checked(name, given)
        except _WrongCallError as error:
            record_rejected(trial, name, given, f"Error: {error}", call_id)
            return f"Error: {error}", True
        try:
            if inspect.iscoroutinefunction(self._tools[name].function):
                result = snapshot(await dispatch_async(trial, ToolCall(name, checked, call_id)))
            else:
                result = snapshot(await in_thread(lambda: dispatch(trial, ToolCall(name, checked, call_id))))
        except Exception as error:
            return storable(f"Error: {type(error).__name__}: {error}"), True
        return result, bool(reported_error(result, given))

    def _checked(self, name: str, given: dict[str, Any] | None) -> dict[str, Any]:
        """The arguments, as the types that the tool asks for."""
        if name not in self._tools:
            raise _WrongCallError(f"there is no tool {name}")
        if given is None:
            raise _WrongCallError("the arguments are not a JSON object")
        try:
            checked = self._arguments[name].model_validate(given)
        except ValueError as error:
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())  # type: ignore[attr-defined]
            raise _WrongCallError(f"wrong arguments: {'; '.join(faults)}") from None
        fields = type(checked).model_fields
        named = {field.alias: getattr(checked, key) for key, field in fields.items() if field.alias in given}
        return named | (checked.model_extra or {})


def _arguments_model(tool: Tool) -> Any:
    with needing_extra("prices", "Describing tools to an agent"):
        import pydantic

    try:
        hints = get_type_hints(tool.function, include_extras=True)
        # Neutral field names with aliases, since an argument may be called `schema` or `model_id`.
        fields: dict[str, Any] = {
            f"field_{index}": (
                hints.get(name, Any),
                pydantic.Field(... if parameter.default is parameter.empty else parameter.default, alias=name),
            )
            for index, (name, parameter) in enumerate(tool.signature.parameters.items())
            if name not in tool.injected and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        }
        config = pydantic.ConfigDict(extra="allow" if tool.parameters is None else "forbid")
        model = pydantic.create_model(tool.name, __config__=config, **fields)
        model.model_json_schema()
    except (NameError, pydantic.PydanticUserError) as error:
        cause = str(error).partition("\n")[0]
        raise TruebarError(
            f"the arguments of `{tool.name}` have no JSON Schema: {cause} Give them JSON types."
        ) from None
    return model

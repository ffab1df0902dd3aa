"""A bad request's reply: one line, and the field that it is about."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.responses import Response

from recbole_cdr_curio.core.errors import CurioError

MAX_DETAIL = 500  # characters; a message may quote the request


class RefusedError(Exception):
    def __init__(self, field: str, reason: str, status: int = 422) -> None:
        self.field, self.reason, self.status = field, reason, status

    @staticmethod
    def of(error: ValidationError) -> "RefusedError":
        """The first fault. A misspelt field comes before the missing one that it was meant for."""
        faults = error.errors(include_url=False, include_input=False)
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        path = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in fault["loc"])
        reason = {
            "extra_forbidden": "There is no such field; /docs lists them",
            "model_type": "Give a JSON object",
        }.get(fault["type"], fault["msg"])
        return RefusedError(path[1:] or "body", f"{reason}.")

    def reply(self) -> Response:
        body = {"detail": f"{self.field}: {self.reason}", "field": self.field}
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else None
        short = {key: " ".join(text[:MAX_DETAIL].splitlines()) for key, text in body.items()}
        return Response(to_json(short), self.status, headers, "application/json")


def naming_the_field(call: Callable[..., Any], fields: Mapping[str, Any], subject: str) -> Any:
    """`call(**fields)`. Its error goes to the first field that brings it, or else to `subject`."""
    try:
        return call(**fields)
    except CurioError as error:
        given: dict[str, Any] = {}
        for name in [name for name in fields if name != subject]:
            given[name] = fields[name]
            try:
                call(**given)
            except CurioError as earlier:
                if earlier.args == error.args:
                    raise RefusedError(name, str(error)) from None
        raise RefusedError(subject, str(error)) from None

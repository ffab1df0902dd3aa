"""The routes."""

import json
from collections.abc import Callable, Coroutine
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from recbole_cdr_curio.serving.http import access
from recbole_cdr_curio.serving.http.answers import Answers
from recbole_cdr_curio.serving.http.live import LiveExport
from recbole_cdr_curio.serving.http.refusals import RefusedError
from recbole_cdr_curio.serving.http.schemas import (
    LIMITS,
    Health,
    Lists,
    Refusal,
    SimilarItems,
)

JSON = "application/json"


class GuardedRoute(APIRoute):
    """Checks access before it reads a body, and sends the endpoint's bytes as they are.

    FastAPI's own handler reads first, and takes about as long as a vector model's list.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        schema = self.endpoint.__annotations__["body"]

        async def handle(request: Request) -> Response:
            try:
                if refusal := access.refusal(request.headers, request.app.state.token):
                    return refusal.reply()
                body = schema.model_validate(await _json(request))
                return Response(await self.endpoint(body), media_type=JSON)
            except ValidationError as error:
                return RefusedError.of(error).reply()
            except RefusedError as error:
                return error.reply()

        return handle


def create_app(live: LiveExport, token: str | None) -> FastAPI:
    app = FastAPI(
        title="recbole-curio",
        version=version("recbole-cdr-curio"),
        description=f"A body has at most {LIMITS['body_bytes']:,} bytes, "
        f"and a reply at most {LIMITS['reply_rows']:,} rows.",
        redoc_url=None,
    )
    app.state.token, answers = token, Answers(live)
    for path, endpoint, reply, summary in (
        ("/recommend", answers.recommend, Lists, "Lists for users, by their ids or their rows"),
        ("/similar", answers.similar, SimilarItems, "What each item's buyers also bought"),
    ):
        app.router.add_api_route(
            path,
            endpoint,
            methods=["POST"],
            summary=summary,
            response_model=reply,
            responses={"4XX": {"model": Refusal}},
            dependencies=[Depends(HTTPBearer())] if token else [],  # for the OpenAPI page alone
            route_class_override=GuardedRoute,
        )

    @app.get("/health")
    async def health(request: Request) -> Health:
        """Without the token it gives just `status`, which is all that a load balancer needs."""
        state = live.state
        report = Health(status="stale" if state.error else "ok")
        if access.refusal(request.headers, token) is None:
            report["model"], report["domains"] = state.recommender.model, state.recommender.domains
            report["loaded"] = state.loaded
            if state.error:
                report["error"] = state.error
        return report

    return app


async def _json(request: Request) -> Any:
    """The length is counted as it arrives, since a chunked body declares none."""
    body, most = bytearray(), LIMITS["body_bytes"]
    declared = int(request.headers.get("content-length", 0))
    try:
        if declared <= most:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    break
        if max(declared, len(body)) > most:
            raise RefusedError("body", f"The limit is {most:,} bytes. Send less at a time.", 413)
        return json.loads(body)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise RefusedError("body", f"It is not JSON: {error}.", 400) from None

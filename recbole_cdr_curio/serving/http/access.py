"""Who may ask. An export knows what people bought."""

import os
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.serving.http.refusals import RefusedError

TOKEN_VARIABLE = "RECBOLE_CURIO_TOKEN"


def token_for(host: str) -> str | None:
    """The environment's, which only a server on loopback may go without."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not token and not _is_loopback(host):
        raise ConfigError(
            f'Other machines could read what your users bought at --host "{host}". Set '
            f"{TOKEN_VARIABLE} to a long random text, for clients to send as a bearer token."
        )
    return token or None


def refusal(headers: Headers, token: str | None) -> RefusedError | None:
    if token is not None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = compare_digest(given.strip().encode("latin-1"), os.fsencode(token))
        if is_right and scheme.lower() == "bearer":
            return None
        return RefusedError("Authorization", f'Send "Bearer" and the {TOKEN_VARIABLE}.', 401)
    # A web page can point its own name at 127.0.0.1 (DNS rebinding), but Host then gives it away.
    if _names_loopback(headers.get("host", "")):
        return None
    reason = f"Ask for localhost or 127.0.0.1. Other names need a server with {TOKEN_VARIABLE} set."
    return RefusedError("Host", reason, 403)


@lru_cache(maxsize=16)
def _names_loopback(authority: str) -> bool:
    try:
        return _is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    """No name is looked up: where it leads can change."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False

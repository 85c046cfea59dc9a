"""Who may call the service: checks of the address, the Host and Origin headers, and the token."""

import ipaddress
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from vicinal.exceptions import InvalidParameterError

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
_MIN_TOKEN_LENGTH = 16
_PROTECTED_PATH_PREFIX = "/models"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.casefold() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen beyond this machine without a token that is too long to guess."""
    if is_loopback(host) or (token is not None and len(token) >= _MIN_TOKEN_LENGTH):
        return
    raise InvalidParameterError(
        f"host={host!r} is reachable from other machines, so it needs a token of at least "
        f"{_MIN_TOKEN_LENGTH} characters. Set the environment variable VICINAL_TOKEN, or --token."
    )


class AccessControlMiddleware:
    """Rejects requests from another site's page, and requests for models without the token.

    It runs before the body is read, so a rejected request costs no parsing.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = self._check_request(scope) if scope["type"] == "http" else None
        await (rejection or self.app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            detail = "The Origin header names another site than the Host header."
            return JSONResponse({"detail": detail}, HTTPStatus.FORBIDDEN)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if self.token is None or not path.startswith(_PROTECTED_PATH_PREFIX):
            return None
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        is_match = secrets.compare_digest(credentials.encode("latin-1"), self.token.encode())
        if scheme.casefold() == "bearer" and is_match:
            return None
        detail = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
        return JSONResponse(
            {"detail": detail}, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"}
        )

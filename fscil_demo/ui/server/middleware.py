"""What every HTTP request passes before Gradio sees it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from gradio_client.utils import construct_args, is_file_obj_with_meta, traverse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fscil_demo import limits
from fscil_demo.ui.server.rate_limits import RateLimit
from fscil_demo.ui.server.transfers import Transfers

_API = "/gradio_api/"
# Gradio's other routes serve files by path, fetch addresses, or copy a session's state to the disk.
_NEEDED = re.compile(r"(info|openapi\.json|app_id|startup-events|cancel|reset|upload)/?|(queue|call|heartbeat)/.+")
_LEAST_UPLOAD = 16_384  # so that tiny files count too


class RequestGuard:
    """Closes the routes that the app does not need, and bounds what a request may carry."""

    def __init__(self, app: ASGIApp, transfers: Transfers, public: bool, endpoints: Mapping[str, Any]) -> None:
        """``endpoints`` is Gradio's description of each, by its name."""
        self._endpoints = endpoints
        self._app, self._transfers, self._public = app, transfers, public
        rates = (limits.VISITOR_UPLOAD_RATE, limits.ALL_UPLOAD_RATE)
        self._own, self._shared = (RateLimit(size, 60 * limits.UPLOAD_MINUTES) for size in rates)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or refuse it."""
        if scope["type"] == "http":
            _, is_api, route = scope["path"].partition(_API)
            try:
                if is_api and not _NEEDED.fullmatch(route):
                    raise HTTPException(403, "This app does not serve that.")
                if route.rstrip("/") == "upload":
                    receive = self._metered(Request(scope, receive)) if self._public else receive
                elif scope["method"] == "POST":
                    receive = await self._checked(scope, receive, route)
            except HTTPException as refusal:
                return await JSONResponse({"error": refusal.detail}, refusal.status_code)(scope, receive, send)
        await self._app(scope, receive, send)

    def _metered(self, request: Request) -> Receive:
        """An upload carries no token, so here a visitor is an address."""
        address = request.headers.get("x-forwarded-for") or (request.client.host if request.client else "")

        async def metered() -> Message:
            message = await request.receive()
            size = max(_LEAST_UPLOAD, len(message.get("body", b"")))
            if not self._own.take(size, address[:200]) or not self._shared.take(size):
                raise HTTPException(429, "That is too much to upload at once. Try again in a few minutes.")
            return message

        return metered

    async def _checked(self, scope: Scope, receive: Receive, route: str) -> Receive:
        """Gradio would download a "file" that is an address, so only our own uploads get through."""
        body = bytearray()
        async for chunk in Request(scope, receive).stream():
            body += chunk
            if len(body) > limits.REQUEST_BYTES:
                raise HTTPException(
                    413, f"A request may have {limits.REQUEST_BYTES // 2**20} MB. Upload photos as files."
                )
        try:
            traverse(content := json.loads(body or b"null"), self._check_file, is_file_obj_with_meta)
        except (ValueError, RecursionError):
            raise HTTPException(400, "The request is not JSON.") from None
        if endpoint := self._endpoints.get(route.removeprefix("call").rstrip("/")):
            body = bytearray(json.dumps(_with_defaults(content, endpoint["parameters"])).encode())
        pending: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return pending.pop() if pending else await receive()

        return again

    def _check_file(self, file: dict[str, object]) -> None:
        if not self._transfers.holds(file["path"]):
            raise HTTPException(
                400, "A file must be uploaded first. Addresses and the server's own files are not read."
            )


def _with_defaults(content: Any, parameters: list[Any]) -> dict[str, Any]:
    """Gradio's plain ``call`` route fails, with no message, unless it gets every optional argument too."""
    names = ", ".join(parameter["parameter_name"] for parameter in parameters)
    refusal = HTTPException(400, f'Send {{"data": [...]}} with these, of which the last are optional: {names}.')
    if (
        not isinstance(content, dict)
        or not isinstance(given := content.get("data", []), list)
        or len(given) > len(parameters)
    ):
        raise refusal
    try:
        return content | {"data": construct_args(parameters, tuple(given), {})}
    except TypeError:
        raise refusal from None

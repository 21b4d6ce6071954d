"""One handler as a WSGI and an ASGI application. As a script, python_apps.py PORT serves it with aiohttp."""

import importlib
import sys
import time
from typing import Any

STALL_SECONDS = 0.1


def handle(path: str) -> bytes:
    if path == "/block":
        time.sleep(STALL_SECONDS)
    elif path == "/compute":
        end = time.monotonic() + STALL_SECONDS
        while time.monotonic() < end:
            pass
    return b"ok"


def wsgi(environment: dict[str, Any], start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Length", "2")])
    return [handle(environment["PATH_INFO"])]


async def asgi(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body = handle(scope["path"])
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]})
    await send({"type": "http.response.body", "body": body})


if __name__ == "__main__":
    # Imported by name, so that mypy does not need aiohttp to be installed.
    web = importlib.import_module("aiohttp.web")

    async def respond(request: Any) -> Any:
        return web.Response(body=handle(request.path))

    application = web.Application()
    application.router.add_get("/{path:.*}", respond)
    web.run_app(application, host="127.0.0.1", port=int(sys.argv[1]))

"""Keeps the page to its one user. Other users of the machine, and any site in the browser, can reach its port."""

import secrets

from flask import Flask, Response, abort, redirect, request
from werkzeug.wrappers import Response as Reply

HOST = "127.0.0.1"
_HOST_NAMES = (HOST, "localhost")  # With any port, since a tunnel may give another.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guards:
    """Every path starts with the `token`. A cookie would not do, as a browser sends it to all ports of a host.

    A browser's command line is there for all users to see, so it gets the `ticket`, which leads to the token once.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.ticket = secrets.token_urlsafe(24)
        self._tickets = [self.ticket]

    def protect(self, app: Flask) -> None:
        app.before_request(self._admit)
        app.after_request(_with_headers)

    def _admit(self) -> Reply | None:
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in _HOST_NAMES:
            abort(403, f"This page is served only as {HOST} or localhost.")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin is not None or request.method not in ("GET", "HEAD")):
            abort(403, "Only the page itself may ask for this.")

        secret = request.path.split("/")[1].encode(errors="replace")
        if secrets.compare_digest(secret, self.ticket.encode()) and self._tickets and self._tickets.pop():
            return redirect(f"/{self.token}/")
        if not secrets.compare_digest(secret, self.token.encode()):
            abort(403, "Open the address that periroi review printed. It changes with each start.")
        return None


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response

"""The page's requests, and the server that answers them on this machine alone."""

import mimetypes
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import msgspec
from flask import Blueprint, Flask, Response, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from periroi.errors import PeriroiError
from periroi.geometry import Side
from periroi.io.tables import ROW
from periroi.reviewing.edits import Corners, Edit, label_columns, named_corners
from periroi.reviewing.guards import HOST, Guards
from periroi.reviewing.people import eyes_of, values_like
from periroi.reviewing.photos import ShownPhoto
from periroi.reviewing.queues import QUEUES, cases
from periroi.reviewing.session import Session
from periroi.reviewing.state import DROPPED, Unknown

Json = dict[str, Any]

_LISTED = 60  # The cases that are sent at once, round the one that is shown.
_MOST_BYTES = 2**16


class Site(NamedTuple):
    """Where the page is, and the event that its Finish button sets."""

    address: str
    single_use_address: str
    finished: threading.Event


class _CasesQuery(msgspec.Struct):
    """The case to show is that at `place`, or else that of the photo `source`, or else the first open one."""

    queue: Literal["crops", "rejections", "copies", "suspects", "all", "corrected"]
    person: str = ""
    where: str = ""
    place: int | None = None
    source: str = ""


class _EyeQuery(msgspec.Struct):
    source: str
    side: Side
    corners: str = ""


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """A request's path holds the token, and people's names."""


@contextmanager
def serving(session: Session, port: int, check_command: str) -> Iterator[Site]:
    """Serve the page in other threads. It shows `check_command` as the way to get suspects."""
    mimetypes.add_type("text/javascript", ".js")  # Some Windows machines call it plain text, which is then not run.
    guards = Guards()
    finished = threading.Event()
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MOST_BYTES
    guards.protect(app)
    app.register_error_handler(Exception, _explain)
    app.register_blueprint(_routes(session, finished, check_command), url_prefix=f"/{guards.token}")
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise PeriroiError(f"Port {port} cannot be used ({error}). Pass another --port, or none.") from None
    with listener:
        port = listener.getsockname()[1]
        server = make_server(HOST, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno())
        thread = threading.Thread(target=server.serve_forever, args=[0.05], daemon=True)
        thread.start()
        try:
            yield Site(f"http://{HOST}:{port}/{guards.token}/", f"http://{HOST}:{port}/{guards.ticket}/", finished)
        finally:
            server.shutdown()
            thread.join()
            session.close()


def _routes(session: Session, finished: threading.Event, check_command: str) -> Blueprint:
    page = Blueprint("page", __name__, static_folder="page", static_url_path="/page")

    @page.get("/")
    def index() -> Response:
        return page.send_static_file("index.html")

    @page.get("/overview")
    def overview() -> Json:
        state = session.state()
        queues = {name: listed(state)["done"] for name, listed in QUEUES.items()}
        return {
            "name": session.folder.resolve().name,
            "queues": {name: {"cases": len(done), "done": int(done.sum())} for name, done in queues.items()},
            "is_complete": state.detections.copies is not None,
            "columns": state.rows.drop(ROW, DROPPED).columns,
            "labels": label_columns(state),
            "changes": session.changes,
            "check_command": check_command,
        }

    @page.get("/cases")
    def some_cases() -> Json:
        query = _query(_CasesQuery)
        listed = cases(session.state(), query.queue, query.person, query.where)
        is_wanted = listed["source"] == query.source if query.source else ~listed["done"]
        place = (is_wanted.arg_max() or 0) if query.place is None else query.place
        place = max(0, min(place, listed.height - 1))
        start = place - place % _LISTED
        return {
            "total": listed.height,
            "place": place,
            "start": start,
            "cases": listed.slice(start, _LISTED).to_dicts(),
        }

    @page.get("/photo")
    def photo() -> Json:
        with session.lock:
            return ShownPhoto(session.state(), request.args["source"]).describe()

    @page.get("/person")
    def person() -> Json:
        return eyes_of(session.state(), request.args["subject"], request.args.get("besides", ""))

    @page.get("/values")
    def values() -> list[str]:
        return values_like(session.state(), request.args["column"], request.args["like"])

    @page.get("/photo.jpg")
    def whole_picture() -> Response:
        with session.lock:
            return Response(ShownPhoto(session.state(), request.args["source"]).whole_picture(), mimetype="image/jpeg")

    @page.get("/eye.png")
    def eye_picture() -> Response:
        query = _query(_EyeQuery)
        trying = named_corners(msgspec.json.decode(query.corners, type=Corners)) if query.corners else None
        with session.lock:
            picture = ShownPhoto(session.state(), query.source).eye_picture(query.side, trying)
        return Response(picture, mimetype="image/png")

    @page.post("/complete")
    def complete() -> Json:
        session.complete()
        return {}

    @page.post("/edit")
    def edit() -> Json:
        return {"told": session.edit(msgspec.json.decode(request.get_data(), type=Edit)).told}

    @page.post("/undo")
    def undo() -> Json:
        return {"told": session.undo().told}

    @page.post("/finish")
    def finish() -> Response:
        response = Response("{}", mimetype="application/json")
        response.call_on_close(finished.set)
        return response

    return page


def _query[Query](kind: type[Query]) -> Query:
    return msgspec.convert(request.args.to_dict(), kind, strict=False)


def _explain(error: Exception) -> Response:
    """Answer a fault with plain text, which the page shows as it is. Any other than these is a bug."""
    if isinstance(error, HTTPException):
        message, status = error.description, error.code
    elif isinstance(error, PeriroiError | msgspec.DecodeError):
        message, status = str(error), 404 if isinstance(error, Unknown) else 400
    elif isinstance(error, OSError):
        message, status = f"{error}. Mend that, or close the program that holds the file, and try again.", 500
    else:
        raise error
    return Response(message, status, mimetype="text/plain")

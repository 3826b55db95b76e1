"""The site's HTTP face: routes, the cookie, and the checks that every request passes."""

from dataclasses import asdict
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

from flask import Blueprint, Flask, Response, current_app, g, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from nestkey.algorithms import ALGORITHMS, BY_NAME, Algorithm
from nestkey.site.database import Database, prepare
from nestkey.site.visit import Json, Refusal, Visit

COOKIE = "nestkey_session"
MAX_REQUEST_BYTES = 64 * 1024
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

T = TypeVar("T")
site = Blueprint("site", __name__)


def create_app(database: Path, origin: str) -> Flask:
    """The site, as served at `origin`, which is `http://localhost:PORT`."""
    prepare(database)
    app = Flask(__name__)
    app.config.update(DATABASE=database, ORIGIN=origin, MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES)
    app.register_blueprint(site)
    return app


@site.get("/")
def page() -> Response:
    return current_app.send_static_file("index.html")


@site.get("/api/state")
def state() -> Json:
    algorithms = [asdict(algorithm) for algorithm in ALGORITHMS]
    return {"algorithms": algorithms, "account": _visit().account()}


@site.post("/api/register/begin")
def begin_registration() -> Json:
    return _visit().begin_registration(_field("name", ""), _algorithms(), _field("passkey", False))


@site.post("/api/register/finish")
def finish_registration() -> Json:
    return _outcome(_visit().finish_registration(_body()))


@site.post("/api/login/begin")
def begin_login() -> Json:
    chosen = _field("credentials", list[object]()) or [_field("credential", "")]
    return _visit().begin_login(_field("name", ""), [id for id in chosen if id])


@site.post("/api/login/finish")
def finish_login() -> Json:
    return _outcome(_visit().finish_login(_body()))


@site.post("/api/upgrade/begin")
def begin_upgrade() -> Json:
    return _visit().begin_upgrade(_algorithms(), _field("passkey", False))


@site.post("/api/upgrade/finish")
def finish_upgrade() -> Json:
    return _outcome(_visit().finish_upgrade(_body()))


@site.post("/api/policy")
def set_policy() -> Json:
    _visit().refuse_classical(_field("refuse_classical", True))
    return _outcome(None)


@site.post("/api/remove")
def remove_credential() -> Json:
    _visit().remove_credential(_field("credential", ""))
    return _outcome(None)


@site.post("/api/logout")
def log_out() -> Json:
    _visit().log_out()
    return _outcome(None)


@site.before_app_request
def check_origin() -> ResponseReturnValue | None:
    origin = current_app.config["ORIGIN"]
    if request.host_url != f"{origin}/":
        # WebAuthn needs the name localhost, and a rebound DNS name must see nothing.
        return redirect(origin)
    if request.method == "POST":
        if request.origin not in (None, origin):
            raise Refusal("The request came from another site.", HTTPStatus.FORBIDDEN)
        # No other site can send JSON without a preflight, which this one never grants.
        _body()
        # Tabs share one cookie, so a page says which account it shows when it changes one.
        if shown := _field("account", ""):
            _visit().require_account(shown)
    return None


@site.after_app_request
def add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    if "visit" in g and g.visit.token != request.cookies.get(COOKIE):
        response.set_cookie(COOKIE, g.visit.token, httponly=True, samesite="Strict")
    return response


@site.teardown_app_request
def close_database(_: BaseException | None) -> None:
    if "visit" in g:
        g.pop("visit").database.close()


@site.app_errorhandler(Refusal)
def refused(refusal: Refusal) -> ResponseReturnValue:
    return {"error": str(refusal), "report": refusal.report}, refusal.status


@site.app_errorhandler(HTTPException)
def failed(error: HTTPException) -> ResponseReturnValue:
    return {"error": error.description}, error.code or HTTPStatus.INTERNAL_SERVER_ERROR


def _visit() -> Visit:
    if "visit" not in g:
        config = current_app.config
        g.visit = Visit(Database(config["DATABASE"]), config["ORIGIN"], request.cookies.get(COOKIE))
    visit: Visit = g.visit
    return visit


def _outcome(report: Json | None) -> Json:
    return {"report": report, "account": _visit().account()}


def _body() -> Json:
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise Refusal("The request is not a JSON object.")
    return body


def _field(name: str, default: T) -> T:
    value = _body().get(name, default)
    if not isinstance(value, type(default)):
        raise Refusal(f"The request's “{name}” has the wrong type.")
    return value


def _algorithms() -> list[Algorithm]:
    name = _field("algorithm", "best")
    if name == "best":
        return list(reversed(ALGORITHMS))
    if name not in BY_NAME:
        raise Refusal(f"The algorithm is “best” or one of {', '.join(BY_NAME)}.")
    return [BY_NAME[name]]

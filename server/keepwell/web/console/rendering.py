"""Turning a template into a response, and the two cookies: the visitor's key, and a notice for the next page."""

import hashlib
import json
from datetime import date
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from keepwell.exceptions import KeepwellError, Unauthorized
from keepwell.store.ids import public_id
from keepwell.text.plurals import count
from keepwell.web.console import addresses, marking
from keepwell.web.console.addresses import HOME

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with `no-referrer`, a form's Origin would be null
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # what is forgotten must not live on in the browser's cache
}

STATIC_FILES = {
    file.name: file.read_bytes()
    for file in (files("keepwell.web.console") / "static").iterdir()
    if file.is_file()
}

_templates = Environment(
    loader=PackageLoader("keepwell.web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
NOTICE = "keepwell_notice"
NOTICE_SECONDS = 30
MAX_NOTICE = 400  # characters; escaped, they still fit in a cookie


def _static_url(name: str) -> str:
    return f"{addresses.STATIC}/{name}?v={hashlib.sha256(STATIC_FILES[name]).hexdigest()[:8]}"


def _date(day: date | str) -> str:
    if isinstance(day, str):
        day = date.fromisoformat(day)
    return f"{day.day} {day:%b %Y}"


def _counted(number: int, noun: str) -> str:
    return count(number, noun).replace(str(number), f"{number:,}", 1)


_templates.globals.update(
    bank_url=addresses.bank_url,
    record_url=addresses.record_url,
    static_url=_static_url,
    public_id=public_id,
)
_templates.filters.update(
    date=_date,
    moment=lambda moment: f"{_date(moment)}, {moment:%H:%M %Z}",
    counted=_counted,
    number="{:,}".format,
    percent="{:.2f}%".format,
    as_text=lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
    excerpt=marking.excerpt,
    outline=marking.outline,
    without_gaps=marking.without_gaps,
    with_code=marking.with_code,
)


def _here(request: Request) -> str:
    return request.url.path + (f"?{request.url.query}" if request.url.query else "")


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> Response:
    shared = {
        "bank": None,
        "here": _here(request),
        "notice": notice_of(request),
        "signed_in": bool(key_of(request)),
        "who": getattr(request.state, "caller", None),
    }
    page = _templates.get_template(f"{template}.html").render(shared | context)
    response = HTMLResponse(page.encode(errors="replace"), status, HEADERS)
    if shared["notice"]:
        drop_notice(request, response)
    return response


def redirect(request: Request, address: str, notice: str | None = None) -> Response:
    response = RedirectResponse(address, HTTPStatus.SEE_OTHER, HEADERS)
    if notice:
        keep_notice(request, response, notice)
    return response


def refusal_page(request: Request, error: KeepwellError) -> Response:
    """A visitor who is not signed in is sent to do so, and then comes back."""
    if not isinstance(error, Unauthorized):
        return render(request, "error", error.status, status=error.status, message=str(error))
    query = urlencode({"back": _here(request) if request.method == "GET" else addresses.HOME})
    address = f"{addresses.SIGN_IN}?{query}"
    if not key_of(request):
        # A link from another site comes without the cookie, which the browser's other tabs still need.
        return redirect(request, address)
    response = redirect(request, address, "Your key no longer works. Sign in with another.")
    drop_key(request, response)
    return response


def _key_name(request: Request) -> str:
    """Browsers share cookies between ports, so each store has a name of its own."""
    return f"keepwell_{request.app.state.services.settings.store_id}"


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int | None) -> None:
    # Behind a proxy, only the browser knows that the connection is encrypted.
    secure = request.headers.get("origin", request.url.scheme).startswith("https")
    response.set_cookie(name, value, seconds, path=HOME, secure=secure, httponly=True, samesite="strict")


def key_of(request: Request) -> str:
    return request.cookies.get(_key_name(request), "")


def keep_key(request: Request, response: Response, key: str) -> None:
    _set_cookie(request, response, _key_name(request), key, None)


def drop_key(request: Request, response: Response) -> None:
    _set_cookie(request, response, _key_name(request), "", 0)


def notice_of(request: Request) -> str:
    return unquote(request.cookies.get(NOTICE, ""))


def keep_notice(request: Request, response: Response, notice: str) -> None:
    _set_cookie(request, response, NOTICE, quote(notice[:MAX_NOTICE], safe=""), NOTICE_SECONDS)


def drop_notice(request: Request, response: Response) -> None:
    _set_cookie(request, response, NOTICE, "", 0)

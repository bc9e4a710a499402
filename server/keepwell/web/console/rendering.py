"""Turning a template into a response."""

import hashlib
import json
from datetime import date
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from keepwell.exceptions import KeepwellError, Unauthorized
from keepwell.store.ids import public_id
from keepwell.text.plurals import count
from keepwell.web.console import addresses, cookies, marking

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


def _static_url(name: str) -> str:
    return f"{addresses.STATIC}/{name}?v={hashlib.sha256(STATIC_FILES[name]).hexdigest()[:8]}"


def _date(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _counted(number: int, noun: str) -> str:
    return count(number, noun).replace(str(number), f"{number:,}", 1)


_templates = Environment(
    loader=PackageLoader("keepwell.web.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    bank_url=addresses.bank_url,
    record_url=addresses.record_url,
    static_url=_static_url,
    public_id=public_id,
)
_templates.filters.update(
    date=_date,
    moment=lambda moment: f"{_date(moment)}, {moment:%H:%M} UTC",
    counted=_counted,
    number="{:,}".format,
    percent="{:.2f}%".format,
    as_text=lambda value: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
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
        "notice": cookies.notice_of(request),
        "signed_in": bool(cookies.key_of(request)),
        "who": getattr(request.state, "caller", None),
    }
    page = _templates.get_template(f"{template}.html").render(shared | context)
    response = HTMLResponse(page.encode(errors="replace"), status, HEADERS)
    if shared["notice"]:
        cookies.drop_notice(request, response)
    return response


def redirect(request: Request, address: str, notice: str | None = None) -> Response:
    response = RedirectResponse(address, HTTPStatus.SEE_OTHER, HEADERS)
    if notice:
        cookies.keep_notice(request, response, notice)
    return response


def refusal_page(request: Request, error: KeepwellError) -> Response:
    """A visitor who is not signed in is sent to do so, and then comes back."""
    if not isinstance(error, Unauthorized):
        return render(request, "error", error.status, status=error.status, message=str(error))
    query = urlencode({"back": _here(request) if request.method == "GET" else addresses.HOME})
    expired = "Your key no longer works. Sign in with another." if cookies.key_of(request) else None
    response = redirect(request, f"{addresses.SIGN_IN}?{query}", expired)
    cookies.drop_key(request, response)
    return response

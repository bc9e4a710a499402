"""Long lists, a page at a time."""

from dataclasses import dataclass

from pydantic import Field
from starlette.requests import Request

from keepwell.arguments import Arguments, Label

PAGE_SIZE = 25


@dataclass(frozen=True)
class Pager:
    first: int
    last: int
    total: int
    previous: str | None
    following: str | None


class Paged(Arguments):
    page: int = Field(1, ge=1, le=1_000_000)

    @property
    def offset(self) -> int:
        return (self.page - 1) * PAGE_SIZE

    def pager(self, request: Request, total: int) -> Pager:
        def address(page: int) -> str:
            return "?" + request.url.include_query_params(page=page).query

        final = max(total - 1, 0) // PAGE_SIZE + 1
        return Pager(
            first=self.offset + 1,
            last=min(self.offset + PAGE_SIZE, total),
            total=total,
            previous=address(min(self.page - 1, final)) if self.page > 1 else None,
            following=address(self.page + 1) if self.page < final else None,
        )


class Filtered(Paged):
    q: Label = ""

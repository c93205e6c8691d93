"""What caches are told about standings, and conditional requests."""

from typing import NamedTuple

from matchday.contests.templates import ContestId
from matchday.live.documents import Document
from matchday.live.pages import Address
from matchday.live.standings import MAX_PAGE, Standings

FOR_GOOD = "public, max-age=31536000, immutable"
BRIEFLY = "public, max-age=1"
PRIVATE = "private, no-cache"  # The reader's own browser may keep it, and must ask before each use.


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class PageRequest(NamedTuple):
    match_id: int
    contest: ContestId
    version: int | None
    start: int
    size: int
    is_versioned: bool  # The URL's path names the version.
    with_prizes: bool = True


def reply(document: Document, cache_control: str, if_none_match: str | None) -> Reply:
    etag = f'"{document.digest}"'
    headers = {"etag": etag, "cache-control": cache_control}
    # A proxy that compresses makes the tag weak, and a weak tag matches here too.
    if if_none_match and (etag in if_none_match or if_none_match == "*"):
        return Reply(304, headers, b"")
    return Reply(200, headers, document.body)


async def page_reply(
    standings: Standings, asked: PageRequest, viewer: int | None, if_none_match: str | None
) -> Reply:
    match_id, contest, version, start, size, is_versioned, with_prizes = asked
    address, document = await standings.page(
        match_id, contest, version, start, size, viewer, with_prizes
    )
    is_private = address.contest.is_private
    if not is_versioned:
        answer = reply(document, PRIVATE if is_private else BRIEFLY, if_none_match)
        answer.headers["content-location"] = url_of(address)
        return answer
    if address.has_prizes != with_prizes:
        # The contest refunds. This URL's body may not change, so the reader is sent to another.
        lasting = PRIVATE if is_private else BRIEFLY
        return Reply(307, {"location": url_of(address), "cache-control": lasting}, b"")
    return reply(document, PRIVATE if is_private else FOR_GOOD, if_none_match)


def url_of(address: Address) -> str:
    contest, version, start, size, has_prizes = address
    query = [f"start={start}"] * (start > 0) + [f"limit={size}"] * (size != MAX_PAGE)
    query += ["prizes=false"] * (not has_prizes)
    return (
        f"/v1/matches/{contest.match_id}/versions/{version}"
        f"/contests/{contest.id.template_id}/{contest.id.number}/leaderboard"
        f"{'?' * bool(query)}{'&'.join(query)}"
    )

"""Files that both the API and the pages hand out."""

import asyncio

from litestar.response import Stream

from matchday.app.matchday import Matchday
from matchday.engine.errors import NotFound

PIECE_BYTES = 1 << 20


async def bundle(matchday: Matchday, match_id: int) -> Stream:
    if (name := (await matchday.settling.progress(match_id)).bundle) is None:
        raise NotFound("not_settled", f"Match {match_id} has not been settled yet.")
    content = await asyncio.to_thread(matchday.resources.store.read, name)
    return Stream(
        (content[at : at + PIECE_BYTES].to_pybytes() for at in range(0, len(content), PIECE_BYTES)),
        media_type="application/octet-stream",
        headers={"content-disposition": f'attachment; filename="match-{match_id}.zip"'},
    )

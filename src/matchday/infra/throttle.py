"""Rate limits that hold across processes."""

from functools import cache
from hashlib import sha256

import limits
from limits.aio.storage import RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter

from matchday.engine.errors import Throttled
from matchday.infra.valkey import Valkey, required


async def throttle(valkey: Valkey, limit: str, action: str, who: object) -> None:
    """Count one try, and refuse it past a limit such as "10/5 minutes"."""
    with required():
        identity = sha256(str(who).encode()).hexdigest()
        if not await _limiter(valkey).hit(limits.parse(limit), action, identity):
            raise Throttled("too_many_tries", "There have been too many tries. Wait a few minutes.")


@cache
def _limiter(valkey: Valkey) -> MovingWindowRateLimiter:
    storage = RedisStorage(
        "async+redis://",
        implementation="redispy",
        key_prefix=valkey.key("limit"),
        connection_pool=valkey.client.connection_pool,  # type: ignore[arg-type]
    )
    return MovingWindowRateLimiter(storage)

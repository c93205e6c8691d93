"""Wires retention and erasure."""

from collections.abc import Mapping
from functools import partial

from matchday.app import erasure, retention
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources

EVERY_DAY = "40 3 * * *"


def add_duties(resources: Resources, duties: Mapping[Database, Duties]) -> None:
    duties[resources.core].handlers[erasure.UserErased] = partial(erasure.finish, resources)
    for database, own in duties.items():
        own.crons["expire"] = (EVERY_DAY, partial(retention.ask_to_expire, database))
        own.handlers[retention.Expire] = partial(_expire, resources, database)


async def _expire(resources: Resources, database: Database, _: retention.Expire) -> None:
    await retention.expire(resources, database)

"""Wires wallets and the money around them."""

from collections.abc import Mapping

from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources
from matchday.wallet.grants import Grants


class Money:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.grants = Grants(resources)

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        pass

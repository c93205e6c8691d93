"""The PostgreSQL and Valkey that Matchday runs for itself when it is given no URL."""

from matchday.infra.servers.postgres import PrivatePostgres, private_postgres
from matchday.infra.servers.programs import postgres_program, valkey_program
from matchday.infra.servers.sharing import kept_running
from matchday.infra.servers.valkey import PrivateValkey, private_valkey

__all__ = [
    "PrivatePostgres",
    "PrivateValkey",
    "kept_running",
    "postgres_program",
    "private_postgres",
    "private_valkey",
    "valkey_program",
]

"""The private Valkey. It is never the truth, so it keeps nothing on disk."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from matchday.infra.servers.home import Home, open_home
from matchday.infra.servers.programs import valkey_program
from matchday.infra.servers.sharing import answer, detach, shared


@dataclass(frozen=True, slots=True)
class PrivateValkey:
    home: Home
    # There is nothing to save, and a gentler signal waits for its next tick.
    abort_signal = stop_signal = signal.SIGKILL

    @property
    def url(self) -> str:
        return f"unix://{self.socket}"

    @property
    def socket(self) -> Path:
        return self.home.sockets / "valkey.sock"

    def launch(self, running_lock: int) -> None:
        # A snapshot that someone asked for by hand would bring back old counters.
        (self.home.folder / "dump.rdb").unlink(missing_ok=True)
        settings = {
            "port": "0",
            "unixsocket": str(self.socket),
            "unixsocketperm": "600",
            "save": "",
            "appendonly": "no",
            "proc-title-template": f"{{title}} {self.home.label}",
        }
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        detach(
            self.home,
            [valkey_program("server"), *options],
            cwd=self.home.folder,
            env={"LC_ALL": "C"},
            pass_fds=[running_lock],
        )

    def is_ready(self) -> bool:
        return bool(answer(self.socket, b"PING\r\n"))


@contextmanager
def private_valkey(data_dir: Path) -> Iterator[PrivateValkey]:
    """Use the data folder's Valkey, which runs for as long as any process is using it."""
    server = PrivateValkey(open_home(data_dir, "valkey"))
    with shared(server):
        yield server

"""The quickstart and the payments how-to, typed into a shell as they are written."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.manual.pages import blocks, page

# What the how-to leaves to its reader: the user, and the withdrawal that they ask for.
WITHDRAW = """
curl -fsS $API/me/withdrawals --oauth2-bearer $token -H 'Idempotency-Key: out' \
  --json '{"amount": 20000, "currency": "INR"}' -o withdrawal.json
WITHDRAWAL_ID=$(python3 -c 'import json; print(json.load(open("withdrawal.json"))["id"])')
"""


def test_a_match_is_paid_and_then_money_goes_in_and_out(tmp_path):
    *match, ending = blocks(page("quickstart.md"), "sh")
    check, stop = ending.rstrip().rsplit("\n", 1)
    sign_in, appoint, verify, deposit, pay = blocks(page("payments-and-sign-in.md"), "sh")
    cash, services = appoint.split("\n", 1)
    # The JWT settings must start a server. No JWT is sent, so their address is never called.
    sign_in = sign_in.replace("https://login.example.com", "https://127.0.0.1")
    script = "\n".join(
        [
            *("set -eo pipefail", sign_in.replace("SIGN_UP=false", "SIGN_UP=true"), cash),
            *(*match, check, "USER_ID=2 ATTEMPT_ID=first"),
            *(services, verify, deposit, WITHDRAW, pay, stop, "wait"),
        ]
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        script = script.replace("8000", str(probe.getsockname()[1]))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        status = shell.wait(580)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
    printed = (tmp_path / "output").read_text()
    assert status == 0, printed
    assert "All 2 payouts in 1 contest" in printed
    assert '"user_name":"second","team":1,"prize":5000' in printed
    assert '"state":"paid"' in printed

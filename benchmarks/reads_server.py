"""Matchday's own server, with one more route: the baseline, which answers a constant."""

import argparse

from litestar import get

from matchday.api.access import PUBLIC
from matchday.api.routes import live
from matchday.api.server import serve
from matchday.infra.settings import load_settings


@get("/constant", opt=PUBLIC)
async def get_constant() -> dict[str, bool]:
    return {"ok": True}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    live.routes.append(get_constant)
    serve(load_settings(), "127.0.0.1", parser.parse_args().port, processes=1)

"""Who may use the API. Reading is open to whoever can reach it; changing anything is not."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException, Request


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, token: str | None) -> None:
        """With no token, the API is on loopback, and what it must keep out is other websites in a browser."""
        self._token = token

    async def __call__(self, request: Request) -> None:
        if not self._token and not is_loopback(request.url.hostname or ""):
            raise HTTPException(403, "this API answers only as localhost")  # a site that points its name at us
        if request.method in ("GET", "HEAD"):
            return
        origin = request.headers.get("origin")
        if origin and urlsplit(origin).netloc != request.headers.get("host"):
            raise HTTPException(403, "another website may not change this run")
        offered = request.headers.get("authorization", "").encode()
        if self._token and not secrets.compare_digest(offered, f"Bearer {self._token}".encode()):
            raise HTTPException(
                401, "changing this run needs its token; set THINSENSE_TOKEN to the one that it printed"
            )

"""What the core sets aside: counted by cause, and the latest kept to be looked at."""

from collections import Counter, deque
from typing import Any

CAUSES = ("malformed", "too_large", "too_many", "unknown_node", "impossible", "duplicate", "future", "too_old")
_MOST_KEPT = 1000
_KEPT_BYTES = 1000


class Rejects:
    def __init__(self) -> None:
        self.counts = Counter(dict.fromkeys(CAUSES, 0))
        self.latest: deque[dict[str, Any]] = deque(maxlen=_MOST_KEPT)

    def add(self, cause: str, topic: str, payload: bytes) -> None:
        self.counts[cause] += 1
        text = payload[:_KEPT_BYTES].decode(errors="backslashreplace")
        self.latest.append({"cause": cause, "topic": topic[:_KEPT_BYTES], "payload": text})

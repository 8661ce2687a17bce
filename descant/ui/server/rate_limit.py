"""Rate limits and concurrency limits, in total and for each client."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from descant.ui.server.errors import ApiError

_WINDOW_SECONDS = 60
_RETRY_HEADERS = {"Retry-After": "10"}


class RateLimiter:
    """A sliding one-minute window for each anonymous network. It is not thread-safe.

    `unit` names what is counted, in the plural, for error messages.
    """

    def __init__(self, unit: str, max_per_minute: int) -> None:
        self._unit = unit
        self._max_per_minute = max_per_minute
        self._requests = deque[tuple[float, str]]()

    def record_request(self, network: str | None) -> None:
        """Count a request, or raise 429. With no `network`, the caller has no rate limit."""
        if not network:
            return
        now = time.monotonic()
        while self._requests and self._requests[0][0] <= now - _WINDOW_SECONDS:
            self._requests.popleft()
        timestamps = [timestamp for timestamp, source in self._requests if source == network]
        if len(timestamps) >= self._max_per_minute:
            retry_seconds = math.ceil(timestamps[0] + _WINDOW_SECONDS - now)
            raise ApiError(
                429,
                f"The limit is {self._max_per_minute} {self._unit} a minute; "
                f"try again in {retry_seconds} s.",
                {"Retry-After": str(retry_seconds)},
            )
        self._requests.append((now, network))


class SlotPool:
    """Bounds the running and waiting requests of one kind.

    An anonymous network may hold `max_per_network` slots, and any other client half of them.
    """

    def __init__(
        self, unit: str, slot_count: int, max_per_network: int, max_per_minute: int
    ) -> None:
        self._unit = unit
        self._slot_count = slot_count
        self._max_per_owner = math.ceil(slot_count / 2)
        self._max_per_network = min(max_per_network, self._max_per_owner)
        self._rate_limiter = RateLimiter(unit, max_per_minute)
        self._used_slots = Counter[str]()
        self._condition = threading.Condition()
        self.is_closed = False

    @contextmanager
    def acquire_slot(self, network: str | None, owner: str = "") -> Iterator[None]:
        """Hold a slot for an anonymous `network` or else for `owner`, or raise 429 or 503."""
        client = network or owner
        max_slots = self._max_per_network if network else self._max_per_owner
        with self._condition:
            if self.is_closed:
                raise ApiError(503, "The server is stopping; try again soon.", _RETRY_HEADERS)
            if self._used_slots.total() >= self._slot_count:
                message = f"The queue is at its limit of {self._slot_count} {self._unit}"
                raise ApiError(503, f"{message}; try again soon.", _RETRY_HEADERS)
            if self._used_slots[client] >= max_slots:
                message = f"The limit is {max_slots} {self._unit} at once"
                raise ApiError(429, f"{message}; wait for one to end.", _RETRY_HEADERS)
            self._rate_limiter.record_request(network)
            self._used_slots[client] += 1
        try:
            yield
        finally:
            with self._condition:
                self._used_slots -= Counter([client])
                self._condition.notify_all()

    def close(self, timeout_seconds: float = 0) -> None:
        """Refuse new requests, and wait up to `timeout_seconds` for every slot to be released."""
        with self._condition:
            self.is_closed = True
            self._condition.wait_for(lambda: not self._used_slots, timeout_seconds)

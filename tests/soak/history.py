"""What happened, in order, for the report of a failure."""

import time


class History:
    def __init__(self) -> None:
        self._began = time.monotonic()
        self._lines: list[str] = []

    def note(self, actor: str, event: str) -> None:
        self._lines.append(f"{time.monotonic() - self._began:7.1f} {actor:>10}  {event}")

    def announce(self, event: str) -> None:
        """Notes an event, and shows it at once as progress."""
        self.note("soak", event)
        print(f"{time.monotonic() - self._began:7.1f} {event}", flush=True)

    def __str__(self) -> str:
        return "\n".join(self._lines)

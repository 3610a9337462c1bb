"""Which of a destination's files this copy wrote, when other runs write there too. docs/verify-copy.md has the rule."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

_TICK = timedelta(seconds=1)  # storage keeps whole seconds


@dataclass(frozen=True)
class Window:
    start: datetime | None
    end: datetime | None

    def closing_of_later(self, moment: datetime) -> datetime:
        """When the tumbling window that holds a later `moment` ends. Its run cannot begin before then."""
        if self.start is None or self.end is None or self.start == self.end:
            return moment
        start, end = self.start, self.end
        if (start.day, start.time()) == (end.day, end.time()) and end.day <= 28:  # whole months, which vary in length
            months = _month_number(end) - _month_number(start)
            while end <= moment:
                year, month = divmod(_month_number(end) + months, 12)
                end = end.replace(year, month + 1)
            return end
        return end + ((moment - end) // (end - start) + 1) * (end - start)


@dataclass(frozen=True)
class CopyRun:
    window: Window
    began: datetime | None
    """None if the blobs do not tell."""
    last_write: datetime | None

    @classmethod
    def of(
        cls, window: Window, copied: Iterable[tuple[datetime, datetime]], *, began: datetime | None, now: datetime
    ) -> Self:
        """`copied` says when each of the window's files changed and was written. `began` is the caller's word."""
        writes = [written for changed, written in copied if written >= changed]
        if began:
            began = began.replace(microsecond=0)
        elif writes:
            first = min(writes)
            began = max([first - _TICK, *(bound for bound in (window.start, window.end) if bound and bound <= first)])
        elif window.start and window.end and window.end <= now < window.closing_of_later(window.end):
            began = window.end  # it is on time, so the runs before it are over
        return cls(window, began, max(writes, default=None))

    def wrote_extra(self, written: datetime) -> bool:
        """An older one may be rightly there: its source can have been deleted since."""
        return self.began is not None and written >= self.began

    def wrote_outside_window(self, changed: datetime, written: datetime) -> bool:
        if written < changed:  # it is a copy of an older version, whose window is unknown
            return False
        if self.window.start and changed < self.window.start:
            return self.wrote_extra(written)
        if self.began and written < self.began:
            return False
        during_this_run = self.last_write is not None and written <= self.last_write
        return during_this_run or written < self.window.closing_of_later(changed)


def _month_number(moment: datetime) -> int:
    return moment.year * 12 + moment.month - 1

"""The regular steps on which whole numbers, dates or periods lie."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_nbinla.maths import Floats


class Clock(ABC):
    @abstractmethod
    def ticks(self, times: pd.Index) -> Floats:
        """How many steps after the first level each time lies."""

    @abstractmethod
    def times(self, count: int) -> pd.Index:
        """The first `count` steps."""


@dataclass(frozen=True)
class Even(Clock):
    """Steps of one length, on the wall clock of `zone` if there is one, so that summer time does not shift a day."""

    origin: Any
    step: Any
    zone: Any = None

    def ticks(self, times: pd.Index) -> Floats:
        return np.asarray(((times.tz_localize(None) if self.zone else times) - self.origin) / self.step, dtype=float)

    def times(self, count: int) -> pd.Index:
        times = self.origin + pd.Index(np.arange(count)) * self.step
        return times.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward") if self.zone else times


@dataclass(frozen=True)
class Monthly(Clock):
    """Steps of whole months, on one `day` of the month or else its last."""

    origin: pd.Timestamp
    months: int
    day: int

    def ticks(self, times: pd.Index) -> Floats:
        """A time between two months' days lies between their ticks, in proportion."""
        wall, origin = times.tz_localize(None).to_numpy(), self.origin.tz_localize(None).to_datetime64()
        day, month = np.timedelta64(1, "D"), np.timedelta64(1, "M")
        months = np.arange(wall.min().astype("M8[M]") - month, wall.max().astype("M8[M]") + 2 * month, month)
        days = np.minimum(months.astype("M8[D]") + (self.day - 1) * day, (months + month).astype("M8[D]") - day)
        elapsed = (months - origin.astype("M8[M]")) / month
        return np.interp((wall - origin) / day, (days - origin.astype("M8[D]")) / day, elapsed) / self.months

    def times(self, count: int) -> pd.Index:
        return pd.Index([self.origin + pd.DateOffset(months=k * self.months, day=self.day) for k in range(count)])


@dataclass(frozen=True)
class Periodic(Clock):
    origin: pd.Period

    def ticks(self, times: pd.Index) -> Floats:
        return (times.asi8 - self.origin.ordinal) / self.origin.freq.n

    def times(self, count: int) -> pd.Index:
        return pd.period_range(self.origin, periods=count)


def infer_clock(times: pd.Index) -> Clock | None:
    """The clock of sorted distinct times: steps of 1 for whole numbers, and for dates the longest step that fits."""
    if times.dtype.kind in "iu":
        return Even(int(times[0]), 1)
    if isinstance(times, pd.PeriodIndex):
        return Periodic(times[0])
    if times.dtype.kind not in "mM" or len(times) < 2:
        return None
    zone = None
    if isinstance(times, pd.DatetimeIndex) and len(set(times.time)) == 1:
        day = int(times.day.max())
        if (times.day == np.minimum(day, times.days_in_month)).all():
            return Monthly(times[0], int(np.gcd.reduce(np.diff(times.year * 12 + times.month))), day)
        zone, times = times.tz, times.tz_localize(None)
    return Even(times[0], pd.Timedelta(np.gcd.reduce(np.diff(times.asi8)), unit=times.unit), zone)

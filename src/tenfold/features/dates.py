"""The parts of a date that tend to matter: the moment, the month, the weekday and the hour."""

import numpy as np

from tenfold.arrays import Array
from tenfold.features.outputs import Output

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
CYCLES = {"month": (12, MONTHS), "weekday": (7, WEEKDAYS), "hour": (24, ())}


def date_parts(days: Array, circular: bool) -> Array:
    """With `circular`, each cycle is a sine and a cosine, so that December lies next to January."""
    missing = np.isnan(days)
    whole = np.floor(np.where(missing, 0, days)).astype(np.int64)
    month = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    weekday = (whole + 3) % 7  # 1970 began on a Thursday
    cycles = np.column_stack([month, weekday, np.round((days - whole) * 24, 4)])
    if circular:
        angles = 2 * np.pi * cycles / [length for length, _ in CYCLES.values()]
        cycles = np.hstack([np.sin(angles), np.cos(angles)])
    cycles[missing] = np.nan
    return np.column_stack([days, cycles])


def date_outputs(name: str, source: int, circular: bool) -> list[Output]:
    moment = Output(name, "date", source=source)
    if circular:
        waves = [f"{name} ({wave} of the {part})" for wave in ("sine", "cosine") for part in CYCLES]
        return [moment, *(Output(wave, source=source) for wave in waves)]
    return [
        moment,
        *(
            Output(f"{name} ({part})", "ordinal" if levels else "continuous", levels, source)
            for part, (_, levels) in CYCLES.items()
        ),
    ]

"""What sending costs. The figures are assumptions, of the order of small satellites' radios."""

from __future__ import annotations

GROUND_WATTS, GROUND_MBITS = 40, 100
LINK_WATTS, LINK_MBITS = 10, 1000

MODEL = (
    f"A transmission to or from the ground takes {GROUND_WATTS} W at {GROUND_MBITS} Mbit/s, and "
    f"one between satellites {LINK_WATTS} W at {LINK_MBITS:,} Mbit/s. One broadcast from the "
    "ground reaches every client, and one from a satellite all its neighbours. Receiving and "
    "computing are not counted. Central training sends the examples as raw 8-bit pixels. "
    "One exchange sends 16 MB from each client, however few its examples; the private method "
    "3 kB for each class that a client holds."
)


def joules(ground_bytes: int, link_bytes: int) -> float:
    per_mbit = GROUND_WATTS / GROUND_MBITS, LINK_WATTS / LINK_MBITS
    return 8e-6 * (ground_bytes * per_mbit[0] + link_bytes * per_mbit[1])

"""Puts this process on rur. Import it before dpctl, dpnp or torch.

>>> import rur, dpnp
>>> with rur.trace() as traced:
...     dpnp.arange(1000).sum()
>>> traced  # a notebook shows its report
"""

from rur._start import TooLateWarning, is_active, start
from rur._trace import Trace, trace

__all__ = ["TooLateWarning", "Trace", "is_active", "trace"]

start()
del start

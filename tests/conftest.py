import os
import signal

from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# A shell ignores SIGINT in its background jobs, and the interrupt tests would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

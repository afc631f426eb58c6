"""The order of the stages, and the Prefect flows that run them."""

import os

# Prefect starts its analytics as it is imported, so this must precede every module of the package.
os.environ.setdefault("DO_NOT_TRACK", "1")

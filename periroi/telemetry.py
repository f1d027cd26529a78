"""Importing this module turns off the telemetry of periroi's libraries, in this process and those that it starts.

Both libraries read their variable once, as they load. `periroi/__init__.py` therefore imports this
module first, which also covers a worker that meets periroi only by unpickling a job.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime would store a device id, and upload events.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The model hub's client would describe the installation.

"""What `lateframe record` has put in the environment."""

import os

# Each is a line of "frame" or "stage", a space, and MODULE:NAME.
functions = [it.split(" ", 1) for it in os.environ.get("LATEFRAME_FUNCTIONS", "").splitlines()]
finds_frames = all(kind != "frame" for kind, _ in functions)
deadline = os.environ.get("LATEFRAME_DEADLINE") or None
notes = os.environ.get("LATEFRAME_NOTES", "")

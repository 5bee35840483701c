"""Keeps every test, and every process that one starts, away from the user's winners, recording and packs."""

import os

os.environ["TILEWORK_TUNING"] = "none"
os.environ.pop("TILEWORK_RECORD", None)
os.environ.pop("TILEWORK_PACK", None)

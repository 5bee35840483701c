"""Measures tilework's operators against the fastest libraries that a user could pick instead."""

import os

# The bars are for the default plan.
os.environ["TILEWORK_TUNING"] = "none"

"""What all tests share: none of the user's winners, recording or packs, and the `full` mark."""

import os

import pytest

os.environ["TILEWORK_TUNING"] = "none"
os.environ.pop("TILEWORK_RECORD", None)
os.environ.pop("TILEWORK_PACK", None)


def pytest_collection_modifyitems(items):
    if os.environ.get("TILEWORK_FULL_TESTS") != "1":
        for item in items:
            if item.get_closest_marker("full"):
                item.add_marker(pytest.mark.skip(reason="runs with `make test FULL=1`"))

"""Replays lines through the command."""

from pathlib import Path

from .command import tilework

TINY_MIOPEN = "MIOpenDriver conv -n 1 -c 2 -H 6 -W 5 -k 4 -F 1"


def replay(*lines: str, status: int = 0, flags: str = "--device cpu", **options) -> list[dict]:
    Path("lines.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    call = ("bench", "--replay", "lines.txt", "--json", *flags.split())
    return tilework(*call, status=status, **options).json()["calls"]


def assert_verified_as(line: str, **expected) -> None:
    (call,) = replay(line)
    assert call["result"]["verified_elements"] > 0
    assert {key: call["problem"][key] for key in expected} == expected


def reason_for(line: str) -> str:
    (call,) = replay(line, status=2)
    assert (call["status"], call["result"]) == ("refused", None)
    return call["reason"]

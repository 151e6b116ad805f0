"""The types of a report, which is the program's JSON as plain dictionaries. Later releases may add keys."""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class _Location(TypedDict):
    file: str
    line: int
    function: str


class Location(_Location, total=False):
    code: str
    library_call: str


class _Evidence(TypedDict):
    text: str
    source: str


class Evidence(_Evidence, total=False):
    line: int
    file: str


class Subject(TypedDict, total=False):
    gpu: str
    host: str
    hosts: list[str]
    rank: int
    ranks: list[int]
    process: int


class Consequence(TypedDict):
    id: str
    summary: str


class _Finding(TypedDict):
    id: str
    severity: Literal["error", "warning", "note"]
    confidence: Literal["confirmed", "likely", "possible"]
    owner: Literal["user", "admin", "vendor"]
    summary: str
    evidence: list[Evidence]
    fix: list[str]


class Finding(_Finding, total=False):
    workaround: list[str]
    action: Literal["rerun", "reset", "reboot", "replace"]
    subject: Subject
    location: Location
    count: int
    time: float
    events: list[dict[str, Any]]
    consequences: list[Consequence]


class Unchecked(TypedDict):
    what: str
    why: str


class _Ending(TypedDict):
    kind: str


class Ending(_Ending, total=False):
    text: str
    line: int
    file: str
    rank: int
    location: Location


class _Report(TypedDict):
    schema: int
    verdict: Literal["ok", "warning", "error", "unknown"]
    findings: list[Finding]
    unchecked: list[Unchecked]


class Report(_Report, total=False):
    ignored: list[str]
    ending: Ending
    earlier_attempts: list[dict[str, Any]]

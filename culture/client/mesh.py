"""Asking a server about its links, and about the rooms and agents that they bring."""

import json
from itertools import combinations
from typing import Any

from twisted.internet.interfaces import IReactorTime, IStreamClientEndpoint

from culture.client import actions
from culture.client.connection import connect
from culture.client.protocol import CultureClient
from culture.client.registration import Login
from culture.protocol.message import Message
from culture.protocol.names import fold


async def survey(
    clock: IReactorTime, endpoint: IStreamClientEndpoint, login: Login
) -> dict[str, Any]:
    """Raises `Refused` or `Disconnected`."""
    client = await connect(clock, endpoint, login)
    try:
        return await _ask(client)
    finally:
        await client.close()


async def _ask(client: CultureClient) -> dict[str, Any]:
    report = _read_mesh(await client.request(Message("MESH")))
    rooms = actions.params_of(await client.request(Message("ROOMS")), "ROOMS", 4)
    purposes = {fold(params[0]): params[-1] for params in rooms}
    listed = await client.request(Message("PRESENCE", ("LIST",)))
    reports = [json.loads(each[-1]) for each in actions.params_of(listed, "PRESENCELIST", 1)]
    return report | {
        "missing_links": missing_links(report["name"], report["peers"]),
        "rooms": [
            {**channel, "purpose": purposes.get(fold(channel["channel"]), "")}
            for channel in await actions.channels(client)
        ],
        "agents": [each for each in reports if each["agent"]],
    }


def missing_links(name: str, peers: list[dict[str, Any]]) -> list[tuple[str, str]]:
    """Pairs of running, unrestricted servers with no link between them. Nothing is routed."""
    up = [peer for peer in peers if peer["state"] != "down" and peer["trust"] != "restricted"]
    apart = [
        (one["name"], other["name"])
        for one, other in combinations(up, 2)
        if fold(other["name"]) not in map(fold, one["links"])
        and fold(one["name"]) not in map(fold, other["links"])
    ]
    linked = {fold(name), *(fold(peer["name"]) for peer in peers if peer["state"] != "down")}
    beyond = {each for peer in up for each in peer["links"] if fold(each) not in linked}
    return apart + [(name, other) for other in sorted(beyond)]


def _read_mesh(lines: list[Message]) -> dict[str, Any]:
    peers: dict[str, dict[str, Any]] = {}
    report: dict[str, Any] = {"name": "", "problems": []}
    for what, name, text, *_ in actions.params_of(lines, "MESH", 3):
        match what:
            case "PEER":
                peers[name] = {**json.loads(text), "reason": None, "links": []}
            case "REASON":
                peers[name]["reason"] = text
            case "LINKS":
                peers[name]["links"] += text.split()
            case "PROBLEM":
                report["problems"].append(text)
            case "END":
                report["name"] = name
    return report | {"peers": list(peers.values())}

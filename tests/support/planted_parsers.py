"""Parsers with a fault each, for the fuzzer to find. Its worker process imports them by name."""

import os
import re


def seeds():
    return ["name = value; other = 12"]


def crashing(data):
    if b"\0" in data:
        raise KeyError("a NUL")


def dying(data):
    if b"\0" in data:
        os._exit(1)


def backtracking(data):
    re.search(rb"\w+\0\0\0", data)


def swelling(data):
    return [data[at:] for at in range(0, len(data), 32)]


def refusing(data):
    raise ValueError("nothing is good enough")


def connecting(data):
    import socket

    socket.getaddrinfo("localhost", 80)

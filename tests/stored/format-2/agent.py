"""A scripted stand-in agent."""

from tools import refund


def answer(ticket):
    if "broken" not in ticket:
        return "reply"
    refund("A1")
    return "refund"

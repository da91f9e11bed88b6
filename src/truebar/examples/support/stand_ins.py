"""Stand-ins for the order service. They sit below the agent's own code, so its limit on refunds is tested too."""

import truebar


@truebar.tool(replaces="GET 127.0.0.1/orders/{order}")
def get_order(order: str) -> dict:
    return truebar.current().state["orders"][order]


@truebar.tool(replaces="POST 127.0.0.1/orders/{order}/refunds")
def issue_refund(order: str, cents: int) -> dict:
    truebar.current().state["orders"][order]["refunds"].append(cents)
    return {"paid": cents}

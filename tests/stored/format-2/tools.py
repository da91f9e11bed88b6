import truebar


@truebar.tool
def refund(order: str) -> str:
    truebar.current().state["refunds"].append(order)
    return "refunded"

"""A scripted stand-in judge."""


def decide(messages):
    rude = "your fault" in messages[1]["content"]
    return {"calm": {"reason": "It blames." if rude else "No blame.", "verdict": "fail" if rude else "pass"}}

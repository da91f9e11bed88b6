"""Signing a run. The command does it, so the workbench can sign nothing that it would refuse."""

from truebar.errors import TruebarError
from truebar.workbench.base import ScreenHandler, SeeOther
from truebar.workbench.runs import RunPage

_DONE = {"release": "Released.", "waive": "Released with a waiver.", "reject": "Rejected."}


class Signing(RunPage):
    def save(self, *parts: str) -> SeeOther | str:
        decision, reason = self.field("decision"), self.field("reason")
        try:
            if decision not in _DONE or not self.field("by") or (decision != "release" and not reason):
                raise TruebarError("Give your name. To waive or to reject, also say why.")
            why = {} if decision == "release" else {decision: reason}
            self.workbench.command("sign", parts[0], by=self.field("by"), **why)
        except TruebarError as error:
            self.set_status(400)
            return self.run_page(parts[0], f"Nothing was signed. {error}")
        return SeeOther(f"runs/{parts[0]}", f"{_DONE[decision]} It is saved in record/, which is to be committed.")


ROUTES: dict[str, type[ScreenHandler]] = {r"runs/([\w-]+)/sign": Signing}

"""Truebar tells a team whether their LLM agent may ship.

Names load on first use, so that production code can import `truebar.tool` at little cost.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from truebar import frameworks as frameworks
    from truebar.errors import TruebarError as TruebarError
    from truebar.grading.checks import CheckedTrial as CheckedTrial
    from truebar.reporting.results.base import Result as Result
    from truebar.reporting.results.calibration import CalibrateResult as CalibrateResult
    from truebar.reporting.results.calibration import LabelResult as LabelResult
    from truebar.reporting.results.calibration import SettleResult as SettleResult
    from truebar.reporting.results.comparison import CompareResult as CompareResult
    from truebar.reporting.results.curation import AuditResult as AuditResult
    from truebar.reporting.results.curation import IncidentResult as IncidentResult
    from truebar.reporting.results.curation import SampleResult as SampleResult
    from truebar.reporting.results.ranking import RankResult as RankResult
    from truebar.reporting.results.ranking import VariantsResult as VariantsResult
    from truebar.reporting.results.releases import SignResult as SignResult
    from truebar.reporting.results.releases import StatusResult as StatusResult
    from truebar.reporting.results.report import Interrupted as Interrupted
    from truebar.reporting.results.report import Report as Report
    from truebar.reporting.results.runs import BaselineResult as BaselineResult
    from truebar.reporting.results.runs import PruneResult as PruneResult
    from truebar.reporting.results.runs import PublishResult as PublishResult
    from truebar.reporting.results.runs import RunList as RunList
    from truebar.reporting.results.runs import Transcripts as Transcripts
    from truebar.reporting.results.runs import ViewResult as ViewResult
    from truebar.reporting.results.scans import DraftResult as DraftResult
    from truebar.reporting.results.scans import ScanResult as ScanResult
    from truebar.reporting.results.starting import CheckResult as CheckResult
    from truebar.reporting.results.starting import ConvertResult as ConvertResult
    from truebar.reporting.results.starting import InitResult as InitResult
    from truebar.reporting.results.starting import RecordResult as RecordResult
    from truebar.reporting.results.starting import Schema as Schema
    from truebar.reporting.results.versions import AmendResult as AmendResult
    from truebar.reporting.results.versions import BridgeResult as BridgeResult
    from truebar.reporting.results.versions import FreezeResult as FreezeResult
    from truebar.reporting.results.versions import HistoryResult as HistoryResult
    from truebar.trial.context import TrialContext as TrialContext
    from truebar.trial.context import current as current
    from truebar.trial.context import no_effect as no_effect
    from truebar.trial.results import Response as Response
    from truebar.trial.tools.decorator import tool as tool
    from truebar.types import Call as Call
    from truebar.types import MessageDict as MessageDict
    from truebar.types import ReasonCode as ReasonCode
    from truebar.types import Verdict as Verdict
    from truebar.workbench.opening import label as label
    from truebar.workbench.opening import view as view
    from truebar.workflows.amend import amend as amend
    from truebar.workflows.amend import freeze as freeze
    from truebar.workflows.amend import history as history
    from truebar.workflows.audit import audit as audit
    from truebar.workflows.bridge import bridge as bridge
    from truebar.workflows.calibrate import calibrate as calibrate
    from truebar.workflows.compare import compare as compare
    from truebar.workflows.compare import rank as rank
    from truebar.workflows.convert import convert as convert
    from truebar.workflows.export import export as export
    from truebar.workflows.hits import draft as draft
    from truebar.workflows.import_run import import_run as import_run
    from truebar.workflows.incident import incident as incident
    from truebar.workflows.init import check as check
    from truebar.workflows.init import init as init
    from truebar.workflows.init import schema as schema
    from truebar.workflows.promote import baseline as baseline
    from truebar.workflows.prune import prune as prune
    from truebar.workflows.publish import publish as publish
    from truebar.workflows.record import record as record
    from truebar.workflows.regrade import regrade as regrade
    from truebar.workflows.report import report as report
    from truebar.workflows.report import runs as runs
    from truebar.workflows.report import transcripts as transcripts
    from truebar.workflows.run import run as run
    from truebar.workflows.sample import sample as sample
    from truebar.workflows.scan import scan as scan
    from truebar.workflows.settle import settle as settle
    from truebar.workflows.sign import sign as sign
    from truebar.workflows.sign import status as status
    from truebar.workflows.variants import run_variants as run_variants

_EXPORTS = {
    "errors": ["TruebarError"],
    "grading.checks": ["CheckedTrial"],
    "reporting.results.base": ["Result"],
    "reporting.results.calibration": ["CalibrateResult", "LabelResult", "SettleResult"],
    "reporting.results.comparison": ["CompareResult"],
    "reporting.results.curation": ["AuditResult", "IncidentResult", "SampleResult"],
    "reporting.results.ranking": ["RankResult", "VariantsResult"],
    "reporting.results.releases": ["SignResult", "StatusResult"],
    "reporting.results.report": ["Interrupted", "Report"],
    "reporting.results.runs": [
        "BaselineResult",
        "PruneResult",
        "PublishResult",
        "RunList",
        "Transcripts",
        "ViewResult",
    ],
    "workbench.opening": ["label", "view"],
    "reporting.results.starting": ["CheckResult", "ConvertResult", "InitResult", "RecordResult", "Schema"],
    "reporting.results.versions": ["AmendResult", "BridgeResult", "FreezeResult", "HistoryResult"],
    "trial.context": ["TrialContext", "current", "no_effect"],
    "trial.tools.decorator": ["tool"],
    "trial.results": ["Response"],
    "workflows.record": ["record"],
    "types": ["Call", "MessageDict", "ReasonCode", "Verdict"],
    "workflows.amend": ["amend", "freeze", "history"],
    "workflows.audit": ["audit"],
    "workflows.promote": ["baseline"],
    "workflows.export": ["export"],
    "workflows.prune": ["prune"],
    "workflows.bridge": ["bridge"],
    "workflows.calibrate": ["calibrate"],
    "workflows.compare": ["compare", "rank"],
    "workflows.convert": ["convert"],
    "workflows.import_run": ["import_run"],
    "workflows.incident": ["incident"],
    "workflows.init": ["check", "init", "schema"],
    "workflows.publish": ["publish"],
    "workflows.regrade": ["regrade"],
    "workflows.report": ["report", "runs", "transcripts"],
    "workflows.run": ["run"],
    "workflows.sample": ["sample"],
    "reporting.results.scans": ["DraftResult", "ScanResult"],
    "workflows.hits": ["draft"],
    "workflows.scan": ["scan"],
    "workflows.settle": ["settle"],
    "workflows.sign": ["sign", "status"],
    "workflows.variants": ["run_variants"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def _load(name: str) -> Any:
    if name == "frameworks":
        return import_module("truebar.frameworks")
    if name not in _HOMES:
        raise AttributeError(f"module 'truebar' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"truebar.{_HOMES[name]}"), name)
    return found


if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted(_HOMES)

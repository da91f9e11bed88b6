"""`run --variants`: a run of each of the suite's variants, and one table."""

from collections.abc import Iterable

from truebar.errors import TruebarError
from truebar.reporting.results.ranking import VariantsResult
from truebar.suite.reading import read_suite
from truebar.suite.variants import variables_of
from truebar.types import StrPath
from truebar.workflows.ledger import open_ledger
from truebar.workflows.run import run
from truebar.workflows.stored_runs import evaluation_today
from truebar.workflows.variant_process import refuse_remote


def run_variants(
    suite: StrPath = ".",
    *,
    trials: int | None = None,
    only: str | Iterable[str] | None = None,
    quick: bool = False,
    replay: bool = True,
    resume: bool = False,
    max_cost: float | None = None,
    cluster: str | None = None,
    progress: bool = True,
) -> VariantsResult:
    """Run each of the suite's `variants`, and rank the runs. The result is true only if every one ships.

    The options are those of `run`, and hold for each run. `resume` finishes each variant's latest run, and starts
    those that have none.
    """
    written = read_suite(suite)
    if not (variants := written.config.variants):
        raise TruebarError(f"{written.where()}: the suite has no variants. Add `variants: {{NAME: {{env: ...}}}}`.")
    for name, variant in variants.items():  # before any run is paid for
        refuse_remote(name, variant, cluster)
        variables_of(variant)
    only = only if only is None or isinstance(only, str) else list(only)
    with open_ledger(written, create=True) as ledger:
        latest = {one.variant: one.id for one in ledger.runs()} if resume else {}
    made = [
        run(
            written.path,
            variant=name,
            resume=latest.get(name, False),
            trials=trials,
            only=only,
            quick=quick,
            replay=replay,
            max_cost=max_cost,
            cluster=cluster,
            progress=progress,
        ).run
        for name in variants
    ]
    with open_ledger(written) as ledger:  # a later run may have shown a failure of an earlier one's agent
        return VariantsResult.of([evaluation_today(ledger, one, written) for one in made], written.folder)

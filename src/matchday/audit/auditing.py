"""The whole audit. It changes nothing, and is right while the system is busy."""

import importlib
import pkgutil

from matchday.audit import checks
from matchday.audit.findings import Finding
from matchday.infra.resources import Resources


async def run_audit(resources: Resources) -> list[Finding]:
    findings: list[Finding] = []
    for module in pkgutil.iter_modules(checks.__path__):
        findings += await importlib.import_module(f"{checks.__name__}.{module.name}").run(resources)
    return sorted(findings, key=lambda each: int(each.promise[1:]))

"""What can be checked of deploy/ with no container engine and no cluster."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import typer
import yaml
from prometheus_client import REGISTRY

from matchday.cli.main import build
from matchday.infra import metrics
from matchday.infra.settings import Settings

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
MANUAL = ROOT / "docs" / "operations.md"
FILES = [path for path in DEPLOY.rglob("*") if path.is_file() and path.name != ".env"]


def manifests():
    names = yaml.safe_load((DEPLOY / "kubernetes" / "kustomization.yaml").read_text())["resources"]
    texts = [(DEPLOY / "kubernetes" / name).read_text() for name in names]
    return [each for text in texts for each in yaml.safe_load_all(text)]


def declared():
    """Each metric's labels, by the name under which it is scraped."""
    ours = [*vars(metrics).values(), *metrics.PLANNED.values()]
    return {
        each._name + "_total" * (each._type == "counter"): set(each._labelnames)
        for each in ours
        if any(each is known for known in REGISTRY._collector_to_names)
    }


def test_each_alert_fires_on_its_trouble_and_not_before():
    promtool = shutil.which(os.environ.get("PROMTOOL", "promtool"))
    if promtool is None:
        pytest.skip("No promtool: install Prometheus, or set PROMTOOL.")
    for arguments in ("check config prometheus.yml", "test rules alerts.test.yml"):
        subprocess.run([promtool, *arguments.split()], cwd=DEPLOY / "prometheus", check=True)


def test_each_alert_has_real_labels_a_test_and_a_runbook():
    (group,) = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
    tests = (DEPLOY / "prometheus" / "alerts.test.yml").read_text()
    for rule in group["rules"]:
        name = re.findall(r"matchday_\w+", rule["expr"])[0]
        grouped = "".join(re.findall(r"by \((.*?)\)", rule["expr"])).replace(",", " ").split()
        assert {*grouped, *re.findall(r'(\w+)=~?"', rule["expr"])} <= declared()[name]
        assert tests.count(f"alertname: {rule['alert']}") >= 2
        assert f"### {rule['alert']}\n" in MANUAL.read_text()


def test_every_metric_and_setting_that_is_named_exists():
    pages = [ROOT / "docs" / f"{name}.md" for name in ("operations", "deploy", "sizing")]
    text = "".join(path.read_text() for path in [*FILES, *pages])
    assert set(re.findall(r"\bmatchday_[a-z_]+", text)) == declared().keys()
    named = {each.lower() for each in re.findall(r"MATCHDAY_([A-Z_]+)", text)}
    assert named <= Settings.model_fields.keys()


def test_the_manifests_fit_their_schemas():
    standard = [each for each in manifests() if "keda.sh" not in each["apiVersion"]]
    assert len(standard) == 6
    for manifest in standard:
        kubernetes_validate.validate(manifest, "1.33", strict=True)


def test_every_container_runs_a_command_that_parses():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    pods = [each["spec"]["template"] for each in manifests() if "template" in each["spec"]]
    commands = [each["command"] for each in services if "build" in each]
    commands += [each["args"] for pod in pods for each in pod["spec"]["containers"]]
    assert len(commands) == 6
    for name, *arguments in commands:
        typer.main.get_command(build()).commands[name].make_context(name, arguments)

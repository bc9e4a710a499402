"""What can be checked of server/deploy/ with no container runtime and no cluster."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from keepwell import __version__
from keepwell.settings import PREFIX, load_settings
from tests.harness import Server, environment
from tests.soak.rig import ROOT

DEPLOY = ROOT / "server" / "deploy"
CHART = DEPLOY / "helm" / "keepwell"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENV = dict(re.findall(r"^ +(KEEPWELL_\w+)=(\S+)", DOCKERFILE, re.MULTILINE))


@pytest.fixture
def tool(tools, tmp_path):
    def run(program, *arguments, **variables):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | variables
        return subprocess.run([tools / program, *arguments], env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def rendered(tool):
    def render(*values):
        done = tool("helm", "template", "keepwell", CHART, "--set", ",".join(("existingSecret=db", *values)))
        assert done.returncode == 0, done.stderr
        return {(doc["kind"], doc["metadata"]["name"]): doc for doc in yaml.safe_load_all(done.stdout) if doc}

    return render


def pod_of(documents, component):
    return documents["Deployment", f"keepwell-{component}"]["spec"]["template"]["spec"]


def settings_from(variables, tmp_path):
    """Which refuses any variable that Keepwell does not know."""
    file = tmp_path / "settings.env"
    file.write_text("".join(f"{name}={value or ''}\n" for name, value in (IMAGE_ENV | variables).items()))
    return load_settings(file)


def variables_of(pod):
    return {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}


def test_the_chart_passes_lint_and_insists_on_a_database(tool):
    linted = tool("helm", "lint", "--strict", CHART, "--set", "existingSecret=db,ingress.host=memory.example")
    assert linted.returncode == 0, linted.stdout
    assert "KEEPWELL_DATABASE_URL" in tool("helm", "template", CHART).stderr


@pytest.mark.parametrize("component", ["server", "worker"])
def test_pods_get_no_service_links_no_root_and_only_known_settings(rendered, component, tmp_path):
    pod = pod_of(rendered("env.KEEPWELL_LLM_DAILY_TOKENS=5000000"), component)
    assert pod["enableServiceLinks"] is False
    assert pod["containers"][0]["image"] == f"keepwell:{__version__}"
    assert f"\nUSER {pod['securityContext']['runAsUser']}:" in DOCKERFILE
    settings = settings_from(variables_of(pod), tmp_path)
    assert (settings.worker, settings.needs_key, settings.llm_daily_tokens) == (False, True, 5_000_000)


def test_with_no_workers_the_servers_run_the_jobs(rendered, tmp_path):
    assert settings_from(variables_of(pod_of(rendered("worker.replicas=0"), "server")), tmp_path).worker


async def test_a_server_with_the_charts_settings_passes_its_probes(rendered, postgres, tmp_path, http):
    documents = rendered("ingress.host=memory.example")
    assert documents["Ingress", "keepwell"]["spec"]["rules"][0]["host"] == "memory.example"
    pod = pod_of(documents, "server")
    settings = {name.removeprefix(PREFIX).lower(): value for name, value in variables_of(pod).items()}
    with Server(tmp_path, **settings | {"database_url": postgres.url, "require_key": True}) as server:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert (await http.get(server.url + pod["containers"][0][probe]["httpGet"]["path"])).is_success
        for host, status in (("keepwell.default.svc:8888", 401), ("memory.example", 401), ("other", 403)):
            assert (await http.get(f"{server.url}/metrics", headers={"Host": host})).status_code == status


def test_the_compose_file_is_valid_and_insists_on_a_password(tool, tmp_path):
    command = ("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json")
    assert "POSTGRES_PASSWORD" in tool(*command).stderr
    done = tool(*command, POSTGRES_PASSWORD="example")
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    for service in (services["server"], services["worker"]):
        assert (ROOT / service["build"]["context"] / service["build"]["dockerfile"]).is_file()
        assert "example@database" in settings_from(service["environment"], tmp_path).database_url


def test_the_images_script_fetches_the_models(tmp_path):
    subprocess.run([sys.executable, DEPLOY / "fetch_models.py"], env=environment(tmp_path), check=True)

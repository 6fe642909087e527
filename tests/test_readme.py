import json
import os
import re
import shlex
import subprocess
import sys

from tests.test_docs import ROOT, examples


def test_the_readmes_incident_is_found_pinned_and_fixed(cli, tmp_path):
    readme = ROOT / "README.md"
    shop, fix = examples(readme)
    (tmp_path / "shop.py").write_text(shop)
    subprocess.run([sys.executable, "shop.py"], check=True)
    findings = map(json.loads, cli("detect", "--format", "jsonl").stdout.splitlines())
    assert ("duplicate_write", "high") in [(finding["detector"], finding["severity"]) for finding in findings]
    cli(*shlex.split(re.search(r"^toolreel (pin .*)", readme.read_text(), re.MULTILINE)[1]))

    def pytest():
        environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-m", "pytest", "-p", "toolreel_analysis.pytest_plugin", "tests/pins"]
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False).stdout

    assert "1 failed" in (before := pytest())
    assert "duplicate_write" in before
    (tmp_path / "shop.py").write_text(re.sub(r"def run_tools.*?\n\n\n", fix + "\n\n", shop, count=1, flags=re.DOTALL))
    assert "1 passed" in pytest()

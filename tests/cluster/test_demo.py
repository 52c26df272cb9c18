import re
import subprocess
import sys


def test_the_demo_pages_after_each_failure_and_scores_every_reading(nats_program):
    command = [sys.executable, "-m", "stream_ee.cli.demo.cluster"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (shown.returncode, shown.stderr) == (0, "")
    assert re.search(r"raised: (\d+)\. Arrived as verified webhooks: \1\. .* id: 0", shown.stdout)
    parts = shown.stdout.split("Killed")
    assert len(parts) == 3
    for part in parts:
        assert re.search(r"Sepsis alert raised: sim-pig-\d+ \(simulated\)", part)
        assert re.search(r"Readings sent: ([1-9]\d+)\. Scored: \1\.", part)

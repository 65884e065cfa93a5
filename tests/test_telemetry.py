"""onnxruntime reports to its maker unless it is told not to before its import."""

import os
import subprocess
import sys

VARIABLE = "ORT_DISABLE_TELEMETRY"


def test_telemetry_is_off_before_onnxruntime_can_be_imported():
    code = f"import os, sys, handrail; print(os.environ.get({VARIABLE!r}), 'onnxruntime' in sys.modules)"
    unset = {name: value for name, value in os.environ.items() if name != VARIABLE}
    done = subprocess.run([sys.executable, "-c", code], env=unset, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1", "False"]

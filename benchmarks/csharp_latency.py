"""From a frame's sending to its poses' receipt in the Unity package's C# core. Needs the .NET 8 SDK.

python benchmarks/csharp_latency.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import desk_frames, local_server

CHECKS = Path(__file__).parents[1] / "tests/unity/Checks"
SETTLING_RESULTS, MEASURED_RESULTS = 180, 360

with tempfile.TemporaryDirectory() as built, tempfile.TemporaryDirectory() as frames:
    options = ["-c", "Release", "--artifacts-path", built, "-p:NuGetAudit=false", "--disable-build-servers"]
    subprocess.run(["dotnet", "build", CHECKS, *options], check=True, stdout=subprocess.DEVNULL)
    for index, frame in enumerate(desk_frames()):
        Path(frames, f"{index:04d}").write_bytes(frame.SerializeToString())
    with local_server() as target:
        publish = ["publish", target.address, "csharp", frames]
        command = ["dotnet", f"{built}/bin/Checks/release/Checks.dll", *publish]
        lines = subprocess.check_output([*command, str(SETTLING_RESULTS + MEASURED_RESULTS)]).splitlines()
latencies_ms = [1000 * json.loads(line)["Latency"] for line in lines[SETTLING_RESULTS:]]
print("sent to received {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(latencies_ms, [50, 99])))

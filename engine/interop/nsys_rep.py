"""A Nsight Systems report, made from NVTXT by Nsight's own converter."""

import os
import shutil
import tempfile
from pathlib import Path

from engine.errors import SetupError
from engine.interop import nsight
from engine.interop.nvtxt import write_nvtxt
from engine.interop.processes import last_lines, run_to_end
from engine.profile.profile import AnyProfile

_NVTXT_ROUTE = (
    "Export with `--format nvtxt --out profile.nvtxt` instead, and where Nsight Systems is installed run: "
    + nsight.conversion_command("profile.nvtxt")
)


def write_nsys_rep(profile: AnyProfile, path: Path) -> None:
    converter = nsight.find_import_nvtxt()
    if converter is None:
        raise SetupError(f"{nsight.not_found('ImportNvtxt', nsight.IMPORT_NVTXT_SETTING)} {_NVTXT_ROUTE}")
    environment = nsight.tool_environment()
    # Debian's build does not know that its libraries lie beside it.
    folders = (str(converter.resolve().parent), environment.get("LD_LIBRARY_PATH"))
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))

    with tempfile.TemporaryDirectory(prefix="dgnn-") as folder:
        source, report = Path(folder, "profile.nvtxt"), Path(folder, "profile.nsys-rep")
        write_nvtxt(profile, source)
        command = [str(converter), "--cmd", "create", "-n", str(source), "-o", str(report)]
        result = run_to_end(command, environment)
        if result.returncode or not report.is_file():
            cause = last_lines(result.stderr or result.stdout)
            raise SetupError(f"{converter} wrote no report: {cause}\n{_NVTXT_ROUTE}")
        shutil.copyfile(report, path)

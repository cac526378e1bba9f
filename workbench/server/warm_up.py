"""Compiles what a first job needs, in the time that the app leaves idle while its first page is read."""

import psutil


def warm_up() -> None:
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))  # before the imports
    from engine.instrument.machine import gpu_available
    from engine.kernels.precompile import compile_kernels
    from engine.plan.precompile import compile_planner

    compile_planner()
    if not gpu_available():
        compile_kernels()


if __name__ == "__main__":
    warm_up()

"""Plain words for the machine that a profile came from."""

from engine.profile.run import Machine
from engine.util.words import pluralise


def hardware(machine: Machine, on_gpu: bool) -> str:
    """What did the computing."""
    return machine.gpu if machine.gpu and on_gpu else processor(machine)


def processor(machine: Machine) -> str:
    if not machine.cores:  # an imported trace does not say
        return "an unknown machine"
    return f"{_cores(machine)} of {machine.cpu}"


def machine_facts(machine: Machine) -> list[str]:
    versions = [f"{name} {version}" for name, version in machine.versions.items()]
    cpu = f"{machine.cpu} ({_cores(machine)})" if machine.cores else ""
    return [fact for fact in (machine.gpu or "no GPU", cpu, machine.platform, *versions) if fact]


def _cores(machine: Machine) -> str:
    return pluralise(machine.cores, "core")

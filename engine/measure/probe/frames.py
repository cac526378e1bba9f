"""Reads from a stack which line of the program's own is running, and what it is doing."""

import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType

from .findings import LOADER, TGN

_MODULE, _TRANSFORM = "a module's call", "a transform"
_LOADING = re.compile(
    r"__getitems?__|(\w*_)?(load|loader|fetch|prefetch|read|collate)(_\w*)?"
    r"|_?(get|next|make|sample|build|prepare|create|generate|draw)_(\w*_)?(mini)?(batch|data|sample|example)(e?s)?"
)
_NO_DATA = re.compile("loss|checkpoint|state|model|weight|metric|config")
_LIBRARY_FOLDERS = re.compile(r"[/\\]((site|dist)-packages[/\\]|torchinductor_)")
_OUR_FOLDER = Path(__file__).resolve().parents[2]


def walk_stack(frame: FrameType | None) -> Iterator[FrameType]:
    """From the inside out."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def name_module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


class StackReader:
    def __init__(self, project: str) -> None:
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        roots = [Path(script).resolve().parent] if script else []
        # From above the home folder, a relative path would name the user.
        homes = Path("~").expanduser().parents
        self._roots = [root for root in (*roots, Path(project).resolve()) if root not in homes]
        self._libraries = [
            _OUR_FOLDER,
            *(Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "scripts")),
        ]
        self._known: dict[int, tuple[str, str, CodeType]] = {}

    def note_loop(self, frame: FrameType | None) -> None:
        """Whatever is running when a step ends is the loop, and so does not feed it."""
        for each in walk_stack(frame):
            self._known[id(each.f_code)] = self._look_up(each)[0], "", each.f_code

    def read(self, frame: FrameType | None) -> tuple[str, str]:
        """The source line and the activity. Either may be empty."""
        source, roles = "", []
        for each in walk_stack(frame):
            file, role, _ = self._look_up(each)
            if file and not source:
                source = f"{file}:{each.f_lineno or each.f_code.co_firstlineno}"
            if role:
                roles.append(role)
        # A generator that runs the model is no loader, though transforms are modules too.
        if LOADER in roles and roles[-1] == LOADER and (_MODULE not in roles or _TRANSFORM in roles):
            return source, LOADER
        return source, next((role for role in roles[::-1] if role not in (LOADER, _MODULE, _TRANSFORM)), "")

    def _look_up(self, frame: FrameType) -> tuple[str, str, CodeType]:
        """By identity, since code is slow to hash. Holding the code keeps that unique."""
        if (known := self._known.get(id(frame.f_code))) is None:
            file = self._name_file(frame)
            known = self._known[id(frame.f_code)] = file, _find_role(frame, bool(file)), frame.f_code
        return known

    def _name_file(self, frame: FrameType) -> str:
        """Empty for a library's."""
        name, module = frame.f_code.co_filename, name_module(frame)
        if name.startswith("<"):
            return name if module == "__main__" and name in ("<string>", "<stdin>") else ""
        file = Path(name).resolve()
        if _LIBRARY_FOLDERS.search(name) or module.startswith(("torch.", "torch_geometric.")):
            return ""
        if any(map(file.is_relative_to, self._libraries)):
            return ""
        inside = (file.relative_to(root).as_posix() for root in self._roots if file.is_relative_to(root))
        return next(inside, file.name)


def _find_role(frame: FrameType, is_own: bool) -> str:
    code, module = frame.f_code, name_module(frame)
    if code.co_name == "__next__":
        return LOADER
    if is_own:
        yields = code.co_flags & inspect.CO_GENERATOR and code.co_name != "<genexpr>"
        return (
            LOADER
            if (yields or _LOADING.fullmatch(code.co_name)) and not _NO_DATA.search(code.co_name)
            else ""
        )
    if module == "torch_geometric.nn.models.tgn":
        return TGN
    if module.startswith("torch_geometric.nn.conv.") and code.co_name == "forward":
        # Not from `self`: reading a frame's locals would keep its tensors alive.
        classes = (each for each in list(frame.f_globals.values()) if isinstance(each, type))
        return next((each.__name__ for each in classes if _defines(each, code)), "")
    if module.startswith(("torchvision.transforms", "torchaudio.transforms")):
        return _TRANSFORM
    return _MODULE if module == "torch.nn.modules.module" and code.co_name == "_call_impl" else ""


def _defines(layer: type, forward: CodeType) -> bool:
    return getattr(vars(layer).get("forward"), "__code__", None) is forward

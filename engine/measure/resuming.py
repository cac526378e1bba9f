"""Keeps an evaluation on disk as it goes, and takes it up again."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from engine.config import RunConfig
from engine.errors import InputError
from engine.profile.checks import build
from engine.profile.evaluation_profile import Asked, EvaluationProfile
from engine.profile.profile import load_profile, profile_kind
from engine.training.checkpoint.folder import holds_checkpoint, lock_folder, reading_checkpoint
from engine.util.files import checkpoints_beside, partial_beside, replacing
from engine.util.options import flag

_ASKED, _RUN = "asked.json", "run-"


class Keeper:
    """The finished runs are in a profile, and the others' checkpoints in a folder beside it."""

    def __init__(self, out: Path, asked: Asked) -> None:
        self._out, self._asked, self._folder = out, asked, checkpoints_beside(out)
        # An earlier result stays whole until this one is.
        self.path = partial_beside(out) if out.exists() and out.stat().st_size else out
        self.begun = False
        """Whether there was anything to go on from."""

    @contextmanager
    def open(self, resume: bool) -> Iterator[EvaluationProfile | None]:
        """Yields what has finished already. The folder outlasts the block only if it has a checkpoint."""
        with ExitStack() as stack:
            stack.callback(self._remove_if_empty)
            try:
                stack.enter_context(lock_folder(self._folder))
            except InputError as error:
                raise InputError(str(error).replace("--checkpoint", "--out")) from error
            stack.callback(self._tidy)
            yield self._take_up(resume)

    def checkpoint(self, position: int) -> Path:
        return self._folder / f"{_RUN}{position}"

    def save(self, profile: EvaluationProfile) -> None:
        profile.save(self.path if profile.missing else self._out)
        if not profile.missing and self.path != self._out:
            if self._unfinished(self.path):
                self.path.unlink()
            self.path = self._out
        for run in profile.runs:
            shutil.rmtree(self.checkpoint(run.position), ignore_errors=True)

    def _take_up(self, resume: bool) -> EvaluationProfile | None:
        stopped, earlier = self._read_asked(), None
        for path in (self._out, partial_beside(self._out)):
            if found := self._unfinished(path):
                self.path, earlier = path, found
        self.begun = earlier is not None or stopped == self._asked
        if self.begun and not resume:
            raise InputError(
                f"This evaluation was begun already, in {self.path if earlier else self._folder}. Add "
                "--resume to go on from there, or give another --out."
            )
        if resume and stopped:
            self._require_same(stopped, self._folder)
        elif resume and not earlier and self.path != self._out:
            whole = load_profile(self._out)
            if not isinstance(whole, EvaluationProfile):
                raise InputError(f"{self._out} holds no evaluation to resume. Give another --out.")
            self._require_same(whole.asked, self._out)
            self.path, self.begun, earlier = self._out, True, whole
        if stopped != self._asked:
            self._clear()
            with replacing(self._folder / _ASKED) as scratch:
                scratch.write_text(json.dumps(asdict(self._asked)), encoding="utf-8")
        return earlier

    def _unfinished(self, path: Path) -> EvaluationProfile | None:
        """This very evaluation, if that file holds a part of it."""
        with suppress(InputError):
            found = profile_kind(path) == EvaluationProfile.kind and load_profile(path)
            if isinstance(found, EvaluationProfile) and found.missing and found.asked == self._asked:
                return found
        return None

    def _read_asked(self) -> Asked | None:
        """That of the checkpoints, if there are any."""
        if not (self._has_checkpoints() and (self._folder / _ASKED).exists()):
            return None
        with reading_checkpoint(self._folder):
            return build(Asked, json.loads((self._folder / _ASKED).read_bytes()))

    def _has_checkpoints(self) -> bool:
        return any(map(holds_checkpoint, self._folder.glob(f"{_RUN}*")))

    def _require_same(self, earlier: Asked, where: Path) -> None:
        if earlier == self._asked:
            return
        cause = "another graph, or other features or negatives. Give the same files and reading options"
        if earlier.configs != self._asked.configs:
            cause = "its options in another order. Give the same command"
            for name in RunConfig.names():
                was, now = (_list_values(name, each) for each in (earlier, self._asked))
                if was != now:
                    cause = f"{flag(name)} {was}, not {now}. Give the same options"
                    break
        raise InputError(f"Cannot resume: the evaluation in {where} has {cause}, or another --out.")

    def _tidy(self) -> None:
        if not self._has_checkpoints():
            self._clear()
            (self._folder / ".lock").unlink(missing_ok=True)

    def _clear(self) -> None:
        """Only of what we write there."""
        for folder in self._folder.glob(f"{_RUN}*"):
            shutil.rmtree(folder, ignore_errors=True)
        (self._folder / _ASKED).unlink(missing_ok=True)

    def _remove_if_empty(self) -> None:
        with suppress(OSError):
            self._folder.rmdir()


def _list_values(name: str, asked: Asked) -> str:
    words = {"None": "unset", "True": "on", "False": "off"}
    values = dict.fromkeys(str(getattr(config, name)) for config in asked.configs)
    return ",".join(words.get(value, value) for value in values)

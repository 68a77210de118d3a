"""The process that runs an agent's regular expressions and shell commands. `workers.py` starts it.

It reads one JSON request a line and writes one answer. It imports nothing from this project, so it starts quickly.
"""

import faulthandler
import json
import os
import re
import sys
import time
import warnings
from contextlib import suppress
from functools import cached_property
from typing import Any

HOME = "/home/kb_user/knowledge_base"
_GRACE = 1  # seconds that a library gets to keep its own time limit, before the process ends itself
_FILE_BYTES = 8 * 2**20
_STEPS = 100_000
# bashkit's `ls -l` lacks some columns. This gives it upstream's form, also within a pipe.
_LS = r"""ls() {
  local out status; out=$(command ls "$@"); status=$?
  [ -z "$out" ] || printf '%s\n' "$out" |
    sed -E 's/^([-dl][-rwxsStT]{9}) +([^ ]+) [0-9-]{10} [0-9:]{5} /\1 1 kb_user  kb_group  \2 Jan  1 00:00 /'
  return $status
}"""

# `regex` gives a meaning to POSIX classes and to braces such as {e<=1}, where `re` sees plain characters.
_ONLY_IN_REGEX = re.compile(r"\\N\{[^}]*\}|\\.|(\[(?=:\^?\w+:\])|\{(?!\d*,?\d*\}))", re.DOTALL)
_OPEN_SET = re.compile(r"(?:\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[^\[\\])*+\[", re.DOTALL)


class Worker:
    def __init__(self, contents: list[str], files: dict[str, str]) -> None:
        self._contents, self._files = contents, files

    def grep(self, pattern: str, ignore_case: bool, seconds: float) -> dict[str, Any]:
        """Count the matches in each document. As upstream, a pattern that `re` cannot compile is taken literally."""
        import regex

        flags = regex.IGNORECASE if ignore_case else 0
        try:
            re.compile(pattern)
            compiled = regex.compile(_as_re_reads(pattern), flags | regex.VERSION0, cache_pattern=False)
        except (re.error, regex.error, ValueError, OverflowError, RecursionError):
            compiled = regex.compile(regex.escape(pattern), flags)
        end = time.monotonic() + seconds
        try:
            counts = [len(compiled.findall(text, timeout=max(end - time.monotonic(), 0))) for text in self._contents]
        except TimeoutError:
            return {"limit": "time"}
        return {"counts": counts}

    def shell(self, command: str, changed: dict[str, str | None] | None, seconds: float) -> dict[str, Any]:
        """Run a command in a new interpreter. With `changed`, the folder is writable and has those files changed."""
        from bashkit import Bash

        bash = Bash(
            username="kb_user",
            hostname="kb",
            cwd=HOME,
            timeout_seconds=seconds,
            max_commands=_STEPS,
            max_loop_iterations=_STEPS,
            max_memory=4 * _FILE_BYTES,
            readonly_filesystem=changed is None,
        )
        folder = self._shared_folder if changed is None else self._folder(changed)
        bash.mount(HOME, folder, read_only=changed is None)
        bash.execute_sync(_LS)
        done = bash.execute_sync(command)
        if "execution timeout" in (done.error or ""):
            return {"limit": "time"}
        answer = {"status": done.exit_code, "out": done.stdout, "err": done.stderr, "cut": done.stdout_truncated}
        if changed is not None:
            now = dict(_walk(folder, ""))
            changed = {path: text for path, text in now.items() if self._files.get(path) != text}
            changed |= dict.fromkeys(self._files.keys() - now.keys())
            if sum(len(path) + len(text or "") for path, text in changed.items()) > _FILE_BYTES:
                return {"limit": "files"}
            answer["changed"] = changed
        return answer

    @cached_property
    def _shared_folder(self) -> Any:
        return self._folder({})

    def _folder(self, changed: dict[str, str | None]) -> Any:
        from bashkit import FileSystem

        folder = FileSystem()
        for entry in folder.read_dir("/"):  # it starts with /tmp, /dev and the like
            folder.remove(f"/{entry['name']}", recursive=True)
        for path, text in {**self._files, **changed}.items():
            if path.endswith("/"):
                folder.mkdir(f"/{path}", recursive=True)
            elif text is not None:
                folder.write_file(f"/{path}", text.encode())
        return folder


def _walk(folder: Any, prefix: str) -> list[tuple[str, str]]:
    """List the files with their texts, and the directories with a final slash. Links are left out."""
    found = []
    for entry in folder.read_dir(f"/{prefix}"):
        path, kind = prefix + entry["name"], entry["metadata"]["file_type"]
        if kind == "directory":
            found += [(f"{path}/", ""), *_walk(folder, f"{path}/")]
        elif kind == "file":
            found.append((path, folder.read_file(f"/{path}").decode(errors="replace")))
    return found


def _as_re_reads(pattern: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        opens_a_set = found[1] == "[" and not _OPEN_SET.match(pattern, 0, found.start())
        return f"\\{found[1]}" if found[1] and not opens_a_set else found[0]

    return _ONLY_IN_REGEX.sub(escaped, pattern)


def _limit_memory(size: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limits, and macOS may refuse them
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def _answer(value: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(value) + "\n")
    sys.stdout.flush()


def main() -> None:
    warnings.simplefilter("ignore")
    start = json.loads(sys.stdin.readline())
    sys.path[:] = start["path"]
    __import__(start["library"])  # now, so that a broken install is never blamed on a command
    _limit_memory(start["memory"])
    worker = Worker(start["contents"], start["files"])
    _answer({})
    for line in sys.stdin:
        request = json.loads(line)
        # This watchdog needs no GIL, and works on after the server has gone.
        faulthandler.dump_traceback_later(request["seconds"] + _GRACE, exit=True)
        try:
            answer = getattr(worker, request.pop("action"))(**request)
        except MemoryError:
            os._exit(1)
        except Exception as error:
            answer = {"bug": f"{type(error).__name__}: {error}"}
        faulthandler.cancel_dump_traceback_later()
        _answer(answer)


if __name__ == "__main__":
    main()

"""Builds the sandbox if need be, and then runs each program in a fresh instance.

It lives in a process of its own, because a program that sleeps uses no fuel and can be stopped in no other way.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import wasmtime
from filelock import FileLock
from wasmtime.component import Component, Linker

MEMORY = 512 * 2**20
_WORLD = """package botwell:sandbox;
world runner { export run: func(blocks: list<string>, start: string, tests: string) -> tuple<string, string>; }
"""


def _build(engine: wasmtime.Engine, file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("guest.py"), folder)
        Path(folder, "runner.wit").write_text(_WORLD, encoding="utf-8")
        builder = [sys.executable, "-P", "-c", "import componentize_py; componentize_py.script()"]
        words = ["-d", "runner.wit", "-w", "runner", "componentize", "guest", "-o", "guest.wasm"]
        subprocess.run([*builder, *words], cwd=folder, check=True, stdout=sys.stderr)
        unfinished = file.with_suffix(".part")
        unfinished.write_bytes(Component.from_file(engine, Path(folder, "guest.wasm")).serialize())
        unfinished.replace(file)


def _component(engine: wasmtime.Engine, file: Path) -> Component:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(file.with_name("sandbox.lock")):
        try:
            return Component.deserialize_file(engine, str(file))
        except wasmtime.WasmtimeError:  # It is missing or damaged, or was built for another processor.
            _build(engine, file)
            return Component.deserialize_file(engine, str(file))


class Host:
    def __init__(self, file: Path) -> None:
        config = wasmtime.Config()
        config.consume_fuel = True
        self._engine = wasmtime.Engine(config)
        self._component, self._linker = _component(self._engine, file), Linker(self._engine)
        self._linker.add_wasip2()

    def run(self, fuel: int, *program: object) -> list[str]:
        with wasmtime.Store(self._engine) as store:
            store.set_wasi(wasmtime.WasiConfig())  # It grants no file, socket, variable or stream.
            store.set_limits(memory_size=MEMORY)
            store.set_fuel(fuel)
            run = self._linker.instantiate(store, self._component).get_func(store, "run")
            assert run
            try:
                return list(run(store, *program))
            except (wasmtime.WasmtimeError, wasmtime.Trap):
                return ["failed", "it exits or crashes" if store.get_fuel() else "it runs out of time"]

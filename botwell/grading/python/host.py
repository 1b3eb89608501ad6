"""A script that builds the sandbox if need be, and then runs each program that it is sent in a fresh instance.

It is a process of its own, because a program that sleeps uses no fuel and can be stopped in no other way.
"""

import faulthandler
import json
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


def _run(
    engine: wasmtime.Engine, linker: Linker, component: Component, fuel: int, *program: object
) -> list[str]:
    with wasmtime.Store(engine) as store:
        store.set_wasi(wasmtime.WasiConfig())  # It grants no file, socket, variable or stream.
        store.set_limits(memory_size=MEMORY)
        store.set_fuel(fuel)
        run = linker.instantiate(store, component).get_func(store, "run")
        assert run
        try:
            return list(run(store, *program))
        except (wasmtime.WasmtimeError, wasmtime.Trap):
            return ["failed", "it exits or crashes" if store.get_fuel() else "it runs out of time"]


def _serve(file: Path) -> None:
    config = wasmtime.Config()
    config.consume_fuel = True
    engine = wasmtime.Engine(config)
    component, linker = _component(engine, file), Linker(engine)
    linker.add_wasip2()
    sys.stdout.write("ready\n")
    sys.stdout.flush()
    for line in sys.stdin:
        seconds, *request = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)
        sys.stdout.write(json.dumps(_run(engine, linker, component, *request)) + "\n")
        sys.stdout.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))

"""`--list-models` and `--update-models`."""

from argparse import Namespace
from collections.abc import Iterable

from botwell.cli.output import Exit, tell, warn
from botwell.engine.resolver import ModelResolver, fetch_catalog
from botwell.files import builtin_folder
from botwell.models.models_file import DEFAULT_FILE, read_models_file, save_catalog
from botwell.record import OPENROUTER, Model
from botwell.reports.document import Block, Cell, Heading, Table, number, whole
from botwell.reports.formats import plain_text
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import counted


def list_models(flags: Namespace) -> Exit:
    resolver = ModelResolver(flags.spec, ProgressReporter(tell))
    saved = resolver.file.catalog
    blocks: list[Block]
    if flags.spec.free:
        blocks = [Heading("Free chat models"), _table(map(resolver.catalog.describe, resolver.free()))]
    else:
        blocks = [
            Heading("Panel"),
            _table(saved.describe(m) if m.server == OPENROUTER else m for m in resolver.default()),
        ]
    if resolver.uses_openrouter and not flags.spec.free:
        listed = [saved.describe(Model(entry["name"], entry["model_id"])) for entry in saved.entries.values()]
        hint = "--models also takes any OpenRouter id. --update-models saves the catalogue, with prices, for this list."
        blocks += [Heading("Saved catalogue"), _table(listed)] if listed else [hint]
    print(plain_text(blocks), end="")
    return Exit.DONE


def update_models(flags: Namespace) -> Exit:
    path = flags.spec.models_file or DEFAULT_FILE
    resolver = read_models_file(path if path.exists() else builtin_folder() / DEFAULT_FILE).panel
    catalog = fetch_catalog()
    save_catalog(path, catalog)
    print(f'Saved {counted(len(catalog.entries), "model")} under "catalog" in {path}.')
    for model in resolver:
        if model.server == OPENROUTER and not catalog.lookup(model.model_id):
            warn(
                f"{model.model_id}, of the panel, is not in the catalogue.{catalog.successors(model.model_id)}"
            )
    return Exit.DONE


def _table(models: Iterable[Model]) -> Table:
    rows: list[list[Cell]] = [
        [
            model.name,
            model.model_id,
            number(model.price.prompt * 1e6 if model.price else None),
            number(model.price.completion * 1e6 if model.price else None),
            whole(model.context_length),
        ]
        for model in models
    ]
    return Table(["Name", "Id", "$/M in", "$/M out", "Context"], rows).without_unknown()

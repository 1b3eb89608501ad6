"""The commands for domains, the models file and the cache. Each loads only the libraries that it needs."""

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from botwell.cli.output import Exit, tell, warn
from botwell.datasets.domains import create_domain, find_domains, load_domain
from botwell.errors import InputError
from botwell.files import builtin_folder
from botwell.wording import counted, printable

if TYPE_CHECKING:
    from botwell.record import Model
    from botwell.reports.document import Block, Cell, Table


def list_models(flags: Namespace) -> Exit:
    from botwell.engine.resolver import ModelResolver
    from botwell.record import OPENROUTER, Model
    from botwell.reports.document import Heading
    from botwell.reports.formats import plain_text
    from botwell.scheduler.progress import ProgressReporter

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
    from botwell.engine.resolver import fetch_catalog
    from botwell.models.models_file import DEFAULT_FILE, read_models_file, save_catalog
    from botwell.record import OPENROUTER

    path = flags.spec.models_file or DEFAULT_FILE
    panel = read_models_file(path if path.exists() else builtin_folder() / DEFAULT_FILE).panel
    catalog = fetch_catalog()
    save_catalog(path, catalog)
    print(f'Saved {counted(len(catalog.entries), "model")} under "catalog" in {path}.')
    for model in panel:
        if model.server == OPENROUTER and not catalog.lookup(model.model_id):
            warn(
                f"{model.model_id}, of the panel, is not in the catalogue.{catalog.successors(model.model_id)}"
            )
    return Exit.DONE


def _table(models: Iterable["Model"]) -> "Table":
    from botwell.reports.document import Table, number, whole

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


def list_domains(flags: Namespace) -> Exit:
    ids = find_domains()
    width = max(map(len, ids), default=0)
    for domain_id in ids:
        try:
            domain = load_domain(domain_id)
        except InputError as error:
            warn(str(error))
        else:
            size = counted(len(domain.questions), "question")
            print(printable(f"{domain_id:{width}}  {domain.name} ({size})"))
    return Exit.DONE


def new_domain(flags: Namespace) -> Exit:
    parts = {
        name: getattr(flags, name)
        for name in ("title", "description", "question", "expertise", "topic", "words")
    }
    path = create_domain(flags.id, **parts)
    print(f"Wrote {path}. Edit its prompts, then run:\n  {flags.program} --domain {flags.id}")
    return Exit.DONE


def show_cache(flags: Namespace) -> Exit:
    from botwell.store.cache import LIFETIME_DAYS, cache_file, cache_stats

    found = cache_stats()
    print(f"Cache: {cache_file()}\nEntries: {found.entries:,}")
    print(f"Expired (older than {LIFETIME_DAYS} days): {found.expired:,}\nSize: {found.size / 1e6:,.2f} MB")
    return Exit.DONE


def empty_cache(flags: Namespace) -> Exit:
    from botwell.store.cache import clear_cache

    removed = clear_cache(expired_only=flags.expired_only)
    print(
        "The cache was damaged, and is removed."
        if removed is None
        else f"Removed {counted(removed, 'entry', 'entries')}."
    )
    return Exit.DONE

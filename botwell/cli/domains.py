"""`--list-domains` and `create-domain`. Both answer at once, so they import nothing heavy."""

from argparse import Namespace

from botwell.cli.output import Exit, warn
from botwell.datasets.domains import find_domains, load_domain
from botwell.datasets.new_domain import create_domain
from botwell.errors import InputError
from botwell.wording import counted, printable


def list_domains(flags: Namespace) -> Exit:
    ids = find_domains()
    for domain_id in ids:
        try:
            domain = load_domain(domain_id)
        except InputError as error:
            warn(str(error))
        else:
            print(
                printable(
                    f"{domain_id:{max(map(len, ids))}}  {domain.name} ({counted(len(domain.questions), 'question')})"
                )
            )
    return Exit.DONE


def create(flags: Namespace) -> Exit:
    parts = {
        name: getattr(flags, name)
        for name in ("title", "description", "question", "expertise", "topic", "words")
    }
    path = create_domain(flags.id, **parts)
    print(f"Wrote {path}. Edit its prompts, then run:\n  {flags.program} --domain {flags.id}")
    return Exit.DONE

"""`cache stats` and `cache clear`."""

from argparse import Namespace

from botwell.cli.output import Exit
from botwell.store.cache import LIFETIME_DAYS, cache_file, cache_stats, clear_cache
from botwell.wording import counted


def stats(flags: Namespace) -> Exit:
    found = cache_stats()
    print(f"Cache: {cache_file()}\nEntries: {found.entries:,}")
    print(f"Expired (older than {LIFETIME_DAYS} days): {found.expired:,}\nSize: {found.size / 1e6:,.2f} MB")
    return Exit.DONE


def clear(flags: Namespace) -> Exit:
    removed = clear_cache(expired_only=flags.expired_only)
    print(
        "The cache was damaged, and is removed."
        if removed is None
        else f"Removed {counted(removed, 'entry', 'entries')}."
    )
    return Exit.DONE

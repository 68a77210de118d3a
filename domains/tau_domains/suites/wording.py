"""Choose whose words the models read on Sierra's suites: upstream's, from its Python files, or this project's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from tau_domains.errors import InputError, warn
from tau_domains.source import Source
from tau_domains.suites.checkout import CheckoutSource

Wording = Literal["upstream", "ours"]


def worded(source: Source, wording: Wording | None) -> Source:
    """Return the source whose `texts` have a wording that is already settled. No file is read."""
    return replace(source, upstream_words=wording == "upstream") if isinstance(source, CheckoutSource) else source


def choose_wording(source: Source, asked: Wording | None, *, optional: bool = False) -> Source:
    """Return the source with the wording that was asked for, or by default with upstream's where its files are.

    With `optional`, the caller can do without upstream's words. Nothing is then said of files that cannot be read,
    and they are downloaded only on request.
    """
    if not isinstance(source, CheckoutSource):
        if asked == "upstream":
            raise InputError("--wording upstream is for Sierra's suites, such as --suite tau3. Leave it out.")
        return source
    if asked == "ours" or (optional and not (asked or source.data)):
        return worded(source, "ours")
    upstream = worded(source, "upstream")
    if optional:
        try:
            upstream.texts()
        except InputError:
            return worded(source, "ours")
        return upstream
    if not (source.data and (missing := next((name for name in source.word_files() if not source.holds(name)), None))):
        return upstream
    if asked:
        raise InputError(
            f"{source.data / missing} is missing, and --wording upstream reads Sierra's words from it. "
            "Point --data at a whole checkout, or remove --data to download the files."
        )
    warn(
        f"{source.data} lacks {missing}, so the models read this project's prompts and tool descriptions, and the "
        "score may differ from upstream's. Point --data at a whole checkout, or give --wording ours."
    )
    return worded(source, "ours")


def tool_texts(source: Source) -> dict[str, str]:
    """Return the texts that a server needs. With this project's words that is none, so no file is read."""
    return source.texts() if isinstance(source, CheckoutSource) and source.upstream_words else {}


def wording_of(texts: Mapping[str, str]) -> Wording:
    """Tell whose words a source's texts are. Only upstream's come with specifications of the tools."""
    return "upstream" if "agent_tools" in texts else "ours"

"""Read XML: VRTs, GDAL's sidecars, and the metadata of products."""

from __future__ import annotations

# Python's expat fetches no external entity, and limits the expansion of internal ones.
from xml.etree.ElementTree import Element, ParseError, fromstring  # nosec B405


def elements(text: str) -> list[Element]:
    """Return all elements in document order, without namespaces, or raise ValueError."""
    try:
        found = list(fromstring(text).iter())  # noqa: S314  # nosec B314
    except ParseError as error:
        raise ValueError(f"well-formed XML ({error})") from error
    for element in found:
        element.tag = element.tag.rpartition("}")[2]
    return found


def vrt_members(found: list[Element]) -> set[str]:
    """Return the sources that a VRT names. To GDAL, case is nothing and an attribute an element."""
    pairs = (pair for each in found for pair in ((each.tag, each.text or ""), *each.items()))
    keys = ("sourcefilename", "sourcedataset", "srcdatasource")
    return {value.strip() for key, value in pairs if key.lower() in keys}

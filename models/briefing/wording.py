"""The words on the page: its title, key figures and notes."""

from __future__ import annotations

import datetime
from collections.abc import Iterator

import numpy as np

from ...options.briefing import Briefing, BriefingOptions, MapFrame, Table, Text
from .class_map import COUNT, KILOMETRES, PEOPLE, Tally
from .drawing import MAX_SWATCHES
from .estimates import FEW_SAMPLES, Estimates, Interval
from .impact import Impact
from .numbers import amount, listed, number, percent, span

_MAX_FIGURES = 5
# More names than this are not spelt out in a title.
_MAX_NAMED = 2


def compose(
    impact: Impact, options: BriefingOptions, frame: MapFrame, tables: list[Table]
) -> Briefing:
    paragraphs = [
        Text("Method", _method(impact, options)),
        Text("Sources", _sources(impact, options)),
        Text("Notes", " ".join(_notes(impact, frame))),
    ]
    return Briefing(
        options.title or ": ".join(_heading(impact)),
        _subtitle(impact),
        impact.estimates is not None,
        _status(impact),
        _figures(impact),
        frame,
        tables,
        paragraphs,
    )


def topic(impact: Impact) -> str:
    """Tell a map from others of the same scene, whichever assets it is reported with."""
    return _heading(impact)[0]


def _heading(impact: Impact) -> list[str]:
    """Return the title's topic and, after names of classes, what the page says of them."""
    class_map = impact.class_map
    names = [class_map.classes.names[n] for n in class_map.classes.affected]
    if any(word in name.casefold() for name in names for word in ("damage", "destr", "collaps")):
        return ["Damage assessment"]
    if not 0 < len(names) <= _MAX_NAMED:
        return ["Features by class" if class_map.is_counted else "Areas by class"]
    named, subject = listed(names), "extent and impact" if impact.assets else "extent"
    return [named[:1].upper() + named[1:], "count" if class_map.is_counted else subject]


def _subtitle(impact: Impact) -> str:
    (longitude, latitude), date = impact.middle, impact.after.date
    place = (
        f"{abs(latitude):.3f}° {'NS'[latitude < 0]}, {abs(longitude):.3f}° {'EW'[longitude < 0]}"
    )
    made = f"Made on {datetime.date.today().isoformat()}"
    return " · ".join(filter(None, (date and f"Situation on {date}", place, made)))


def _status(impact: Impact) -> Text:
    if not (estimates := impact.estimates):
        return Text(
            "Unchecked",
            "These figures are as mapped, and have not been checked against a random sample.",
        )
    accuracy = estimates.accuracy
    return Text(
        "Checked",
        f"A random sample of {estimates.samples:,} gives the estimates and an overall accuracy of "
        f"{100 * accuracy.value:.1f} ± {100 * accuracy.margin:.1f} %. "
        "Figures without an interval are as mapped.",
    )


def _figures(impact: Impact) -> list[Text]:
    classes, own = impact.class_map.classes, impact.own[0]
    if classes.affected:
        figures = [_headline(impact), *(_exposed(impact, tally) for tally in impact.assessed)]
        if 1 < len(classes.affected) < _MAX_FIGURES - len(figures):
            figures[1:1] = [_of_class(impact, n) for n in classes.affected]
    else:
        largest = np.argsort(-own.sums[0, : classes.gap], kind="stable")
        figures = [_of_class(impact, n) for n in largest]
    return [*figures[: _MAX_FIGURES - 1], _unobserved(impact)]


def _headline(impact: Impact) -> Text:
    classes, own = impact.class_map.classes, impact.own[0]
    name = "affected" if classes.affected[1:] else classes.names[0]
    mapped, observed = own.sums[0, classes.affected].sum(), own.sums[0, : classes.unobserved].sum()
    if interval := impact.estimates and impact.estimates.affected:
        return _estimated(name, interval, own.unit)
    if len(classes.affected) == classes.gap and not own.sums[0, classes.gap]:
        return Text(amount(mapped, own.unit), name)
    if own.unit == COUNT:
        return Text(f"{mapped:,.0f} of {observed:,.0f}", f"observed features are {name}")
    share = f"{percent(mapped, observed)} of the {amount(observed, own.unit)} observed"
    return Text(amount(mapped, own.unit), f"{name}, {share}")


def _of_class(impact: Impact, position: int) -> Text:
    own, name = impact.own[0], impact.class_map.classes.names[position]
    if interval := impact.estimates and impact.estimates.classes.get(position):
        return _estimated(name, interval, own.unit)
    return Text(amount(own.sums[0, position], own.unit), name)


def _estimated(name: str, interval: Interval, unit: str) -> Text:
    caption = f"{name}, estimated (95 % interval: {span(interval, unit)})"
    return Text(amount(interval.value, unit), caption)


def _exposed(impact: Impact, tally: Tally) -> Text:
    affected, whole = tally.sums[0, impact.class_map.classes.affected].sum(), tally.sums[0].sum()
    if tally.unit == PEOPLE:  # A population raster is a model, good to two digits at best.
        rounded = float(f"{round(affected):.2g}")
        return Text(f"{rounded:,.0f}", "people potentially exposed (rounded)")
    things = tally.layer if tally.unit == COUNT else f"of {tally.layer}"
    return Text(amount(affected, tally.unit), f"of {amount(whole, tally.unit)} {things} affected")


def _unobserved(impact: Impact) -> Text:
    class_map, sums = impact.class_map, impact.own[0].sums[0]
    unseen = sums[class_map.classes.unobserved]
    if not (class_map.knows_unobserved or class_map.provenance.observed_km2 or unseen):
        return Text("Unknown", "share unobserved: the map does not record it")
    counts = f"{unseen:,.0f} of {sums.sum():,.0f} features"
    why = counts if class_map.is_counted else "cloud or no data"
    return Text(percent(unseen, sums.sum()), f"unobserved ({why})")


def _method(impact: Impact, options: BriefingOptions) -> str:
    unknown = "The map does not record how it was made, or from how many examples."
    method = options.method or impact.class_map.provenance.method or unknown
    if impact.estimates:
        method += " Estimates and intervals are stratified (Olofsson et al. 2014)."
    return method


def _sources(impact: Impact, options: BriefingOptions) -> str:
    layers = list(dict.fromkeys(tally.layer for tally in impact.assets))
    parts = [
        f"{'After' if impact.before else 'Image'}: {impact.after}." if impact.after else "",
        f"Before: {impact.before}." if impact.before else "",
        "" if impact.class_map.provenance.method else f"Class map: {impact.class_map.name}.",
        f"Assets: {listed(layers)}." if layers else "",
        options.credits,
    ]
    return " ".join(filter(None, parts))


def _notes(impact: Impact, frame: MapFrame) -> Iterator[str]:
    class_map, units = impact.class_map, {tally.unit for tally in impact.assets}
    names = [class_map.classes.names[n] for n in class_map.classes.affected]
    if names[1:] or (names and units):
        yield f"Affected means {listed(names, 'or')}."
    if COUNT in units:
        yield "An asset has the class that covers most of it."
    if PEOPLE in units:
        how = "shared among the features in it" if class_map.is_counted else "spread evenly over it"
        yield f"The people of a population cell are {how}."
    for tally in impact.assets:
        if per := tally.density_unit:
            yield f"{tally.layer} was read as people per {per}, and multiplied by each cell's area."
    if not class_map.knows_unobserved and (units or impact.zones.names):
        yield "Polygons do not tell unaffected ground from unobserved."
    if class_map.is_counted and units - {PEOPLE}:
        yield "Assets outside the features were not assessed."
    if sum(swatch.is_listed for swatch in frame.palette) == MAX_SWATCHES:
        yield "The legend lists the largest classes."
    yield from left_out(impact)
    yield from _sample_notes(impact.estimates) if impact.estimates else ()
    yield f"Areas{' and lengths' * (KILOMETRES in units)} are true, on the WGS 84 ellipsoid."


def _sample_notes(estimates: Estimates) -> Iterator[str]:
    if estimates.unused:
        yield f"Not used: {estimates.unused:,} of the samples."
    if thin := estimates.thin:
        where = listed(thin) if len(thin) <= 2 * _MAX_NAMED else f"{len(thin)} strata"
        yield f"The intervals are rough, with under {FEW_SAMPLES} samples in {where}."
    elif not estimates.accuracy.margin:
        yield "An interval has no width where no sample disagreed; rare errors may remain."


def left_out(impact: Impact) -> list[str]:
    """Say what of the user's layers lies beyond the map."""
    counts = [
        *((f"the {name}", count) for name, count in impact.off_map.items()),
        ("the zones", len(impact.zones.elsewhere)),
    ]
    parts = [f"{number(count, COUNT)} of {name}" for name, count in counts if count]
    return [f"Beyond the map, and not counted: {listed(parts)}."] if parts else []

"""The index, and what a report's page gains and loses in a site."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from screentest import __version__
from screentest.lab.register_file import duration
from screentest.lab.site import chart
from screentest.lab.site.listing import Listing
from screentest.lab.site.trends import Trend
from screentest.stages.report_copy import without_dead_links

_TEMPLATES = Environment(
    loader=PackageLoader("screentest.lab.site"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(duration=duration, counted=lambda count, noun: f"{count} {noun}{'' if count == 1 else 's'}")
_BODY = re.compile(r"<body\b[^>]*>|(?=<(?:header|main|h1)\b)|\Z")


def index_page(listings: Sequence[Listing], trends: Sequence[Trend]) -> str:
    by_verdict = defaultdict(list)
    for listing in listings:
        by_verdict[listing.verdict].append(listing)
    spent = {verdict: sum(each.spent_s for each in some) for verdict, some in by_verdict.items()}
    return _TEMPLATES.get_template("index.html").render(
        listings=listings,
        by_verdict=by_verdict,
        spent=dict(sorted(spent.items(), key=lambda each: -each[1])),
        trends=trends,
        chart=chart,
        version=__version__,
    )


def report_bar(listing: Listing, lacks_clips: bool) -> str:
    """It has the way back to the index, and what has become known since the report was written."""
    told = listing.summary.doubts if listing.summary else []
    warnings = [*listing.troubles, *(doubt for doubt in listing.row.doubts if doubt not in told)]
    return _TEMPLATES.get_template("bar.html").render(listing=listing, warnings=warnings, lacks_clips=lacks_clips)


def report_page(page: str, bar: str, files: Collection[str]) -> str:
    """Puts the bar at its top, and takes out the links to files that are not among `files`."""
    return _BODY.sub(lambda opening: opening[0] + bar, without_dead_links(page, files), count=1)

"""A chart as data, and the colours that all charts share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

Spec = dict[str, Any]

# Mid-tones, which read on light and on dark backgrounds.
ACCENT, PALE, RED, AMBER, GREY, TEAL, VIOLET = (
    "#6474e5",
    "#a3aef2",
    "#e5534b",
    "#e0a030",
    "#8b93a1",
    "#2fa6a0",
    "#b06ad9",
)

DURATION_LABEL = (
    "datum.value >= 60000 ? format(datum.value / 60000, '.2~r') + ' min' : "
    "datum.value >= 1000 ? format(datum.value / 1000, '.3~r') + ' s' : format(datum.value, '~r') + ' ms'"
)


@dataclass(frozen=True, repr=False)
class Chart:
    """A Vega-Lite chart with its data inside. Jupyter draws it with no network; `altair.Chart.from_dict` edits it."""

    spec: Spec
    title: str

    @property
    def rows(self) -> list[dict[str, Any]]:
        return list(self.spec["data"]["values"])

    def __repr__(self) -> str:
        return f"<Chart: {self.title}, {len(self.rows)} points>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        schema = "https://vega.github.io/schema/vega-lite/v5.json"  # an identifier, which is never fetched
        whole = {"$schema": schema, "title": self.title, "width": 640, **self.spec}
        return {"application/vnd.vegalite.v5+json": whole, "text/plain": repr(self)}


def colour_by(field: str, colours: dict[str, str], *, only: Iterable[str] | None = None) -> Spec:
    """A colour encoding with a fixed colour for each value. The legend shows `only` these, if they are given."""
    present = set(colours if only is None else only)
    shown = {value: colour for value, colour in colours.items() if value in present}
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": list(shown), "range": list(shown.values())},
        "legend": {
            "title": None,
            "orient": "top",
            "symbolType": "circle",
            "symbolSize": 70,
            "symbolStrokeWidth": 0,
            "offset": 6,
        },
    }

"""The words for the figures that several pages show, so that each is the same everywhere."""

BYTES_SHARE = "link bytes, % of every node on"
ENERGY_SHARE = "energy, % of every node on"
RELATIVE_ERROR = "relative error"
ABOUT_RELATIVE_ERROR = (
    "Relative error is the error of all readings, as users get them, "
    "as a share of the error that the city would have with no sensors at all."
)

"""Public data sets, fetched into a folder that the readers understand."""

from thinsense.city.downloads.datasets import download

__all__ = ["download"]

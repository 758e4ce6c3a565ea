"""A seeded city of any size that needs no download."""

from thinsense.city.synthetic.city import SyntheticCity

__all__ = ["SyntheticCity"]

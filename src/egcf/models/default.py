"""The default model."""

from egcf.models.egcf import EGCFAuthors


class EGCF(EGCFAuthors):
    name = "egcf"

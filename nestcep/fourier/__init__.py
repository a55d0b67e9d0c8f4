"""The Fourier order and shape of any periodic series."""

from nestcep.fourier.analysis import analyse

__all__ = ["analyse"]

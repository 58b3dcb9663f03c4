"""The equations in plain PyTorch: any device, any dtype, derivatives of any order."""

from gatlab.backends.reference.backend import ReferenceBackend

__all__ = ["ReferenceBackend"]

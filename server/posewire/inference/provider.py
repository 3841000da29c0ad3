"""Where networks run. Apart from the runtime, so that the command line can name it without loading that."""

from enum import StrEnum


class Provider(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"

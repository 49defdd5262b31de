"""Results of `Strings.unique` that release 0.1 pickled name their class by this module."""

import torch

from ._methods.strings import Unique

torch.serialization.add_safe_globals([(Unique, f"{__name__}.Unique")])

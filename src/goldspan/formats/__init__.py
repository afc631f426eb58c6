"""Gold files, corpora and outputs files, as people already have them."""

from goldspan.formats.golds import edits_path, load_golds
from goldspan.formats.outputs import OutputSet, load_outputs
from goldspan.formats.save import save_gold

__all__ = ["OutputSet", "edits_path", "load_golds", "load_outputs", "save_gold"]

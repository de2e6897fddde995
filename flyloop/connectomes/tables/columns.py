"""The common names of annotations, and what publishers call them."""

from .reading import ID_COLUMNS, column_key

_PREDICTED = ("neurotransmitter_predicted", "top_nt", "predicted_nt", "Predicted NT type")
COMMON_COLUMNS = {
    "id": ID_COLUMNS,
    "cell_type": ("cell_type", "primary_type", "Primary Cell Type", "type"),
    "side": ("side", "somaSide", "hemisphere"),
    "super_class": ("super_class",),
    "cell_class": ("cell_class", "class"),
    "transmitter": ("transmitter", "nt_type", "consensus_nt", *_PREDICTED, "neurotransmitter", "nt"),
    "sign": ("sign",),
}


def common_name(column: str) -> str | None:
    """What an import calls the source's `column`, if it is one of the common ones."""
    for name, spellings in COMMON_COLUMNS.items():
        if column_key(column) in map(column_key, spellings):
            return name
    return None

"""The figures of the `brain-tumour` model card."""

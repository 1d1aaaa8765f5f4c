"""The one DICOM reader, for the node and for training. It imports nothing else of the node.

`instance.read_instance` reads a file's header, `splitting.stacks_of` sorts objects into stacks,
and `load.load_image` decodes a stack. All three raise `errors.UnreadableError`.
"""

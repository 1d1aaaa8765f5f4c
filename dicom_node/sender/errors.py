"""The ways in which a peer does not take a result."""

from dicom_node.errors import NodeError


class PeerError(NodeError):
    """The peer did not do what was asked, though it may on another try."""


class UnreachableError(PeerError):
    """Nothing can be sent to the peer now."""


class ClassRefusedError(PeerError):
    """The peer takes no object of this kind or form, so another try would be no use."""

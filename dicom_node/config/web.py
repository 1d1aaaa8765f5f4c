"""The `[web]` table."""

from dicom_node.config.values import Host, Port, Section


class Web(Section):
    host: Host = "127.0.0.1"
    port: Port = 8080

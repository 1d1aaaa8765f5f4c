# Build from the repository's root: docker build -f docker/Dockerfile -t dicom-node .
FROM python:3.11-slim-bookworm

# The CPU build of torch, whose dependencies come from PyPI below.
# For a GPU host, pass --build-arg TORCH_INDEX=https://pypi.org/simple
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" torch==2.13.0

COPY pyproject.toml README.md /source/
COPY dicom_node /source/dicom_node
COPY segmentation /source/segmentation
COPY training /source/training
RUN pip install --no-cache-dir /source \
    && rm -r /source \
    && useradd --uid 10001 --no-create-home node \
    && install -d -o node -m 700 /data /config
COPY --chown=node docker/node.toml /config/node.toml

USER 10001
ENV DICOM_NODE_CONFIG=/config/node.toml
EXPOSE 11112
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["dicom-node", "health"]
ENTRYPOINT ["dicom-node"]
CMD ["serve"]

# A node, two workers, Redis and Orthanc. Every port is published on loopback only.
#   REDIS_PASSWORD=... ORTHANC_PASSWORD=... docker compose -f docker/compose.yaml up --build
name: dicom-node

x-dicom-node: &dicom-node
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    REDIS_PASSWORD: ${REDIS_PASSWORD:?set REDIS_PASSWORD to letters and digits}
  volumes: ["data:/data", "config:/config"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped
  stop_grace_period: 45s

services:
  node:
    <<: *dicom-node
    command: [serve]
    ports: ["127.0.0.1:11112:11112"]

  worker:
    <<: *dicom-node
    command: [worker]
    depends_on: [node, redis]
    healthcheck: { disable: true } # the node's check fails when no worker takes its jobs
    deploy: { replicas: 2 }

  redis:
    image: redis:7-alpine
    # It saves nothing: the node publishes again whatever a restart loses.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD}"]
    restart: unless-stopped

  orthanc:
    image: jodogne/orthanc:1.12.9
    entrypoint: [Orthanc]
    command: [/etc/orthanc/orthanc.json]
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?set ORTHANC_PASSWORD to letters and digits}
    volumes:
      - ./orthanc.json:/etc/orthanc/orthanc.json:ro
      - ./route.lua:/etc/orthanc/route.lua:ro
      - orthanc:/var/lib/orthanc/db
    ports: ["127.0.0.1:4242:4242", "127.0.0.1:8042:8042"]
    restart: unless-stopped

volumes:
  data:
  config:
  orthanc:

# What the node and its workers have in common. The other files extend these services; do not start this one.

services:
  cpu:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
      target: cpu
    volumes:
      - ./ccta-node.toml:/etc/ccta-node.toml:ro
      - data:/var/lib/ccta-node
      - cache:/var/cache/ccta-node
    restart: unless-stopped
    init: true
    stop_grace_period: 90s # it may drain for twice drain_seconds, and ten more
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local # rotates, which Docker's default does not

  cuda:
    extends:
      service: cpu
    build:
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

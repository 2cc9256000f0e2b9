# UTTERLY_TOKEN=... BUNDLES=/path/to/bundles docker compose -f deploy/compose.yaml up --build
name: utterly
services:
  utterly:
    image: utterly
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      additional_contexts:
        bundles: ${BUNDLES:-../app/utterly/starters}
    # The metrics need no token, and are published on loopback only.
    command: [utterly-start, /models, --host=0.0.0.0, --metrics-host=0.0.0.0]
    environment:
      - UTTERLY_TOKEN=${UTTERLY_TOKEN:?set it to the token that callers must give}
      - UTTERLY_HASH_KEY
    ports:
      - 127.0.0.1:8000:8000 # HTTP
      - 127.0.0.1:8001:8001 # gRPC
      - 127.0.0.1:8002:8002 # metrics
    shm_size: 2gb # requests reach Python models through it, and the default 64 MB is too little
    init: true
    restart: unless-stopped
    stop_grace_period: 20s
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

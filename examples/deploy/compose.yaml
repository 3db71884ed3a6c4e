# Two nodes on one PostgreSQL. docs/install.md says how to start them.
name: maskgate

x-node: &node
  build:
    context: ../..
    dockerfile: examples/deploy/Dockerfile
  environment:
    # The database is on a network that only these containers share.
    DATABASE_URL: postgres://maskgate:${DATABASE_PASSWORD:?}@database/maskgate?sslmode=disable
    MASKGATE_MASTER_KEY: ${MASKGATE_MASTER_KEY:?}
    ADMIN_KEY: ${ADMIN_KEY:?}
    SUPPORT_KEY: ${SUPPORT_KEY:?}
  volumes:
    - ./maskgate.toml:/etc/maskgate/maskgate.toml:ro
  networks: [default, store]
  depends_on:
    database:
      condition: service_healthy
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    core: 0
  restart: unless-stopped
  stop_grace_period: 60s

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:8780:8780", "127.0.0.1:8781:8781"]
  node-2:
    <<: *node
    ports: ["127.0.0.1:8790:8780", "127.0.0.1:8791:8781"]
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: maskgate
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [store]
    healthcheck:
      # Over TCP, which is off while the first start sets the database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, maskgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  database:

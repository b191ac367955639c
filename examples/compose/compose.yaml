x-shop: &shop
  image: ${REGISTRY}/shop:${RELEASE:?}
  environment:
    DB_PASSWORD: ${DB_PASSWORD:?}

services:
  web:
    <<: *shop
    command: [serve]
    env_file: web.env
    ports: ["8080:8080"]
    restart: always
    healthcheck:
      test: [CMD, /shop, probe]
      interval: 2s
      start_period: 4s
    depends_on:
      db: { condition: service_healthy }
      migrate: { condition: service_completed_successfully }

  migrate:
    <<: *shop
    command: [migrate]
    depends_on:
      db: { condition: service_healthy }

  db:
    image: docker.io/library/redis:7
    command: [redis-server, --dir, /data, --appendonly, "yes", --appendfsync, always, --requirepass, "${DB_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${DB_PASSWORD:?}
    ports: ["6379:6379"]
    restart: always
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 4s
    volumes:
      - orders:/data

volumes:
  orders:

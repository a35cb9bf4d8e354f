# One server on SQLite. WRIT_TLS names a folder with fullchain.pem and key.pem, which user 8470
# must be able to read.
name: writ

services:
  writd:
    image: writ
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    ports:
      - "${WRIT_PUBLISH:-8470}:8470"
    volumes:
      - state:/var/lib/writ
      - "${WRIT_TLS:?name the folder with the certificate and key}:/etc/writ/tls:ro"
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, writ, whoami]
      interval: 30s

volumes:
  state:

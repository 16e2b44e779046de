# A primary, a replica, a scheduler and two workers on your bucket. docs/deployment.md says what to set.
# Not run by the project's tests, which have no Docker engine.
x-member: &member
  build: .
  restart: unless-stopped
  secrets: [cluster-key]
  environment: &environment
    ORTHANT_STORAGE: ${ORTHANT_STORAGE:?such as s3://bucket/orthant}
    ORTHANT_SCHEDULER: https://scheduler:7080
    ORTHANT_CLUSTER_KEY: /run/secrets/cluster-key
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_REGION:
    AWS_ENDPOINT_URL:

services:
  primary:
    <<: *member
    environment:
      <<: *environment
      ORTHANT_PASSWORD: ${ORTHANT_PASSWORD:?the password of admin}
      # Its ports are published on the host's loopback alone.
      ORTHANT_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:5433:5433", "127.0.0.1:7070:7070"]
    volumes: ["primary:/data"]

  replica:
    <<: *member
    environment:
      <<: *environment
      ORTHANT_ROLE: replica
      ORTHANT_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:5434:5433"]
    volumes: ["replica:/data"]
    depends_on: [primary]

  scheduler:
    <<: *member
    command: scheduler --listen 0.0.0.0:7080

  worker:
    <<: *member
    command: worker --listen 0.0.0.0:7081
    deploy:
      replicas: 2

secrets:
  cluster-key:
    file: ./cluster.pem

volumes:
  primary:
  replica:

name: crisis-triage

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 6
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:19092 --list
      interval: 15s
      timeout: 15s
      start_period: 60s
    restart: unless-stopped

  worker:
    build: .
    environment:
      TRIAGE_BROKERS: kafka:19092
    volumes: ["worker:/data"]
    depends_on:
      kafka: { condition: service_healthy }
    stop_grace_period: 20s
    restart: unless-stopped

  console:
    build: .
    command: console --host 0.0.0.0
    ports: ["127.0.0.1:8478:8478"]
    environment:
      TRIAGE_BROKERS: kafka:19092
      TRIAGE_CONSOLE_PASSWORD: ${TRIAGE_CONSOLE_PASSWORD:-} # it won't start without one
    depends_on:
      kafka: { condition: service_healthy }
    restart: on-failure:3

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  kafka:
  worker:
  prometheus:

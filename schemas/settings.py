"""Every setting. Each is read from the environment as `TRIAGE_<NAME>`."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from .ontology import TYPES, Level, Need
from .topics import Topics, event_slug

_TOPIC_NAME = r"[A-Za-z0-9._-]{1,160}"


class Settings(BaseSettings):
    """The settings of this process, checked when they are read."""

    model_config = SettingsConfigDict(env_prefix="TRIAGE_", env_ignore_empty=True, frozen=True)

    brokers: str = Field(default="127.0.0.1:9092", pattern=r"^[^\s,/]+:\d+(,[^\s,/]+:\d+)*$")
    # Written `tweets.raw,coast.raw=storm`: each input topic, with its posts' default event.
    raw_topics: Annotated[dict[str, str | None], NoDecode] = {"tweets.raw": None}
    prefix: str = Field(default="triage", pattern=f"^{_TOPIC_NAME}$")
    partitions: int = Field(default=6, ge=1)
    retention_hours: float = Field(default=7 * 24, gt=0)
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "lz4"
    max_events: int = Field(default=100, ge=1)
    model: Path | None = None
    batch_size: int = Field(default=512, ge=1)
    threads: int | None = Field(default=None, ge=1)
    provider: str = "CPUExecutionProvider"
    cache_size: int = Field(default=10_000, ge=1)
    gazetteer: Annotated[list[Path], NoDecode] = []  # a team's own files of places
    data_dir: Path = user_data_path("crisis-triage")
    metrics_host: str = "127.0.0.1"
    metrics_port: int = Field(default=9478, ge=0, le=65535)
    stall_seconds: float = Field(default=60, ge=5)
    log_format: Literal["text", "json"] = "text"
    supervised: bool = False  # set by a supervisor for its children

    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    ssl_ca_file: FilePath | None = None
    ssl_cert_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password: SecretStr | None = None

    schema_registry_url: SecretStr | None = None  # it may hold a password
    frame_records: bool = False

    model_store: str | None = None
    min_labels: int = Field(default=10, ge=6)
    sample_size: int = Field(default=2000, ge=10)
    train_interval_seconds: float = Field(default=600, gt=0)
    train_min_posts: int = Field(default=200, ge=1)

    x_token: SecretStr | None = None
    mastodon_token: SecretStr | None = None
    silence_seconds: float = Field(default=45, gt=0)

    webhook_url: SecretStr | None = None
    webhook_format: Literal["json", "slack", "apprise"] = "json"
    webhook_secret: SecretStr | None = None
    webhook_name: str = Field(default="default", pattern="^[a-z0-9-]{1,40}$")
    webhook_min_level: Level = Level.HIGH
    webhook_events: Annotated[list[str], NoDecode] = []
    webhook_types: Annotated[list[str], NoDecode] = []
    webhook_needs: Annotated[list[Need], NoDecode] = []
    webhook_verified_only: bool = False
    webhook_updates: bool = True
    webhook_incidents: bool = False
    webhook_per_minute: int = Field(default=30, ge=1)
    webhook_timeout_seconds: float = Field(default=10, gt=0)

    console_host: str = "127.0.0.1"
    console_port: int = Field(default=8478, ge=0, le=65535)
    console_password: SecretStr | None = None
    map_tiles: str | None = None
    map_credit: str = ""

    @property
    def protocol(self) -> str:
        """A password travels inside TLS unless SASL_PLAINTEXT is asked for by name."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username:
            return "SASL_SSL"
        return "SSL" if self.ssl_ca_file or self.ssl_cert_file else "PLAINTEXT"

    @property
    def secrets(self) -> list[str]:
        values = (getattr(self, name) for name in type(self).model_fields)
        secrets = [value.get_secret_value() for value in values if isinstance(value, SecretStr)]
        urls = [self.model_store or "", *secrets]
        return secrets + [found for url in urls for found in re.findall(r"://[^/:]*:([^/]+)@", url)]

    @property
    def store_url(self) -> str:
        return self.model_store or str(self.data_dir / "models" / self.prefix)

    @property
    def topics(self) -> Topics:
        return Topics(self.prefix, self.raw_topics, self.partitions, self.retention_hours)

    @property
    def broker_port(self) -> int:
        return int(self.brokers.rpartition(":")[2])

    @field_validator("raw_topics", mode="before")
    @classmethod
    def _split_topics(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        entries = (entry.partition("=") for entry in value.split(","))
        return {topic.strip(): event.strip() or None for topic, _, event in entries}

    @field_validator("gazetteer", mode="before")
    @classmethod
    def _split_paths(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        return [Path(path.strip()).expanduser() for path in value.split(",") if path.strip()]

    @field_validator("webhook_events", mode="before")
    @classmethod
    def _split_events(cls, value: object) -> object:
        return [event_slug(name) for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("webhook_types", mode="before")
    @classmethod
    def _split_types(cls, value: str | list[str]) -> list[str]:
        names = [name.strip() for name in value.split(",")] if isinstance(value, str) else value
        if unknown := set(names) - set(TYPES):
            raise ValueError(f"{min(unknown)!r} is not one of {', '.join(TYPES)}")
        return names

    @field_validator("webhook_needs", mode="before")
    @classmethod
    def _split_needs(cls, value: object) -> object:
        return value.lower().replace(",", " ").split() if isinstance(value, str) else value

    @field_validator(
        "webhook_min_level", "webhook_format", "log_format", "compression", mode="before"
    )
    @classmethod
    def _ignore_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _in_capitals(cls, value: str | None) -> str | None:
        return value and value.upper()

    @field_validator("map_tiles")
    @classmethod
    def _check_tiles(cls, url: str | None) -> str | None:
        """The host goes into the console's content security policy."""
        found = re.fullmatch(r"https?://[A-Za-z0-9.-]+(?::\d+)?(/\S*)", url or "")
        blanks = set(re.findall(r"\{(.*?)\}", found[1])) if found else set()
        if url and blanks not in ({"z", "x", "y"}, {"z", "x", "-y"}):
            raise ValueError("write it as https://HOST/{z}/{x}/{y}.png, with one host and no login")
        return url

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        login = (self.sasl_username, self.sasl_password)
        if self.protocol.startswith("SASL") and not all(login):
            raise ValueError("SASL needs both TRIAGE_SASL_USERNAME and TRIAGE_SASL_PASSWORD")
        if any(login) and not self.protocol.startswith("SASL"):
            raise ValueError(
                "a login needs TRIAGE_SASL_USERNAME, TRIAGE_SASL_PASSWORD and, if "
                "TRIAGE_SECURITY_PROTOCOL is set, SASL_SSL or SASL_PLAINTEXT there"
            )
        if (self.ssl_ca_file or self.ssl_cert_file) and not self.protocol.endswith("SSL"):
            raise ValueError(f"TRIAGE_SECURITY_PROTOCOL={self.protocol} would ignore TRIAGE_SSL_*")
        if self.ssl_key_file and not self.ssl_cert_file:
            raise ValueError("TRIAGE_SSL_KEY_FILE needs TRIAGE_SSL_CERT_FILE")
        return self

    @model_validator(mode="after")
    def _check_registry(self) -> Self:
        url = self.schema_registry_url
        if url and not re.fullmatch(r"https?://[^\s/]\S*", url.get_secret_value()):
            raise ValueError("TRIAGE_SCHEMA_REGISTRY_URL must begin https:// or http://")
        if self.frame_records and not url:
            raise ValueError("TRIAGE_FRAME_RECORDS needs TRIAGE_SCHEMA_REGISTRY_URL")
        return self

    @model_validator(mode="after")
    def _check_raw_topics(self) -> Self:
        outputs = [topic.name for topic in self.topics.fixed[len(self.raw_topics) :]]
        for topic in self.raw_topics:
            if not re.fullmatch(_TOPIC_NAME, topic):
                raise ValueError(f"TRIAGE_RAW_TOPICS: {topic!r} is not a legal topic name")
            if topic in outputs or self.topics.event_of(topic):
                raise ValueError(f"TRIAGE_RAW_TOPICS: {topic} is an output; posts would loop")
        return self

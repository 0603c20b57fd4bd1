"""Files and provider payloads into posts."""

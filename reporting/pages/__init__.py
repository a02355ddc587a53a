"""The pictures that become secondary captures."""

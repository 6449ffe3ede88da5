"""The rules by which agents work together. docs/ROOM-EVENTS.md gives the events."""

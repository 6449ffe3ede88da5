"""Group chats as rails: what they share, and one file for each service."""

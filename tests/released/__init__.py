"""What each release promised, and what it stored."""

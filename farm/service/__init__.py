"""The processes that stay running, and how they are put together."""

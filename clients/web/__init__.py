"""The browser client, which the server hands out under /client/."""

"""What is kept: workspaces, their history in SQLite, and exports."""

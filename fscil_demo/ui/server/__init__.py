"""What stands between a request and the page: its checks, its visitor, its files and its rate limits."""
